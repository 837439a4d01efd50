"""Gymnasium wrappers. They need no torch."""

from sb3x.wrappers.action_masker import ActionMasker
from sb3x.wrappers.atari import AtariFrames
from sb3x.wrappers.flatten_action import FlattenAction
from sb3x.wrappers.frames import FrameSkip, FrameStack, PreprocessFrame

__all__ = [
    "ActionMasker",
    "AtariFrames",
    "FlattenAction",
    "FrameSkip",
    "FrameStack",
    "PreprocessFrame",
]
