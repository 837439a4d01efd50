"""VecEnvs around other packages' vector envs."""

from functools import partial
from typing import Any

from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper


def innermost(venv: VecEnv) -> VecEnv:
    """Unlike `unwrapped`, it stops above what is no VecEnv, as SuperSuit's vector envs are not."""
    while isinstance(venv, VecEnvWrapper) and isinstance(venv.venv, VecEnv):
        venv = venv.venv
    return venv


def make_seedable(venv: VecEnv) -> None:
    """A gymnasium vector env takes its seed in `reset`, where SB3 would call `seed`."""
    base = getattr(innermost(venv), "venv", None)
    if base is not None and not hasattr(base, "seed"):
        base.seed = partial(_seed_by_reset, base)


def _seed_by_reset(base: Any, seed: int | None = None) -> list[int | None]:
    base.reset(seed=seed)
    return [seed] * base.num_envs
