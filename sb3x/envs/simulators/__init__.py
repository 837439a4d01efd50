"""Adapters to other projects' simulators. Each package is imported when its env is made."""
