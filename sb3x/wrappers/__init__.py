"""Gymnasium wrappers. They need no torch."""

from sb3x.wrappers.action_masker import ActionMasker

__all__ = ["ActionMasker"]
