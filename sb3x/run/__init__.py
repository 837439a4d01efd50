"""Training runs: their set-up, their folders and their results."""
