"""`sb3x compare`: runs grouped by what differs, with their scores and learning curves."""
