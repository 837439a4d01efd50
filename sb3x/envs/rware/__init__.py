"""The multi-robot warehouse of Papoudakis et al. (2021) as a team. It needs rware."""
