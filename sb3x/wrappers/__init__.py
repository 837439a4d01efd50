"""Gymnasium wrappers. They need no torch."""

from sb3x.wrappers.action_masker import ActionMasker
from sb3x.wrappers.atari import AtariFrames
from sb3x.wrappers.flatten_action import FlattenAction
from sb3x.wrappers.frames import FrameSkip, FrameStack, PreprocessFrame
from sb3x.wrappers.observation_layout import PadObservation

__all__ = [
    "ActionMasker",
    "AtariFrames",
    "FlattenAction",
    "FrameSkip",
    "FrameStack",
    "PadObservation",
    "PreprocessFrame",
]
