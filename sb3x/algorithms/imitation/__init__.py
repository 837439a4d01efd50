"""Starts a model from a rule, or from recorded steps."""

from sb3x.algorithms.imitation.teach import find_expert, imitate, require_teachable

__all__ = ["find_expert", "imitate", "require_teachable"]
