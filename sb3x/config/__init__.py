"""The run config, the algorithm registry and presets. None of it imports torch."""
