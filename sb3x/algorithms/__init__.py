"""Single-agent algorithms."""
