"""Turn-based games: PettingZoo's AEC envs, whoever plays them, and one seat as an env."""
