"""Finds faults in an env."""
