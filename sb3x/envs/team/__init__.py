"""Several agents as one gymnasium env."""
