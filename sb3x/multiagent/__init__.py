"""Algorithms that train a team: two collection loops, and a small class for each loss."""
