"""`SetPolicy`: weights that all rows share, and outputs that point at rows.

As in `sb3x.networks.rows`, a set is `[feature, row, batch]`. No layer knows how many rows it has.
"""
