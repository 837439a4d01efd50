"""Reads XuanCe's configs. The meaning of each key is that in the source of XuanCe 1.4.4."""

from sb3x.config.xuance.run import recognises, translate

__all__ = ["recognises", "translate"]
