"""Distributions and layers."""
