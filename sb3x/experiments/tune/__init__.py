"""`sb3x tune`: a search for settings with Optuna."""
