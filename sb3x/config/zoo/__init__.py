"""Reads the hyperparameter files of RL Baselines3 Zoo, as rl-zoo3 2.9 does."""

from sb3x.config.zoo.entries import recognises, translate

__all__ = ["recognises", "translate"]
