"""A long-only portfolio on real prices."""
