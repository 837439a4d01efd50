"""VecEnvs that sb3x did not make: their masks in infos and observations, and their seeds."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper

from sb3x.wrappers.listener import Listener
from sb3x.wrappers.mask_source import MASK_KEY, InfoMask, outermost_own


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


def follow_masks(venv: VecEnv, name: str, observations: Any, is_observed: bool) -> list[InfoMask]:
    """One for each env of a VecEnv that was just reset to `observations`. Empty if it has none."""
    infos = _reset_infos(venv)
    if not (is_observed or any(info.get(MASK_KEY) is not None for info in infos)):
        return []
    masks = (Listener.find(venv, "reset", _Follower) or _Follower(venv, name, is_observed)).masks
    for index, (mask, info) in enumerate(zip(masks, infos, strict=True)):
        if mask.mask is None:
            mask.hear((_row(observations, index), info))
    return masks


class _Follower:
    def __init__(self, venv: VecEnv, name: str, is_observed: bool) -> None:
        self._venv, self._known = venv, _reset_infos(venv)
        self.masks = [InfoMask(name, is_observed) for _ in range(venv.num_envs)]
        if isinstance(venv, DummyVecEnv):  # Another VecEnv may step the same envs.
            self.masks = [InfoMask.on(outermost_own(env), name, is_observed) for env in venv.envs]
        Listener.install(venv, "reset", self._hear_reset)
        Listener.install(venv, "step_wait", self._hear_step)

    def _hear_reset(self, observations: Any) -> None:
        self._take(observations, _reset_infos(self._venv))

    def _hear_step(self, result: Any) -> None:
        observations, _, dones, infos = result
        # At an episode's end the observation is the next one's. SB3 keeps its info apart, while
        # SuperSuit leaves `reset_infos` as they were, and merges the new one into the step's.
        rows = zip(dones, infos, _reset_infos(self._venv), self._known, strict=True)
        self._take(
            observations,
            [new if ended and new is not old else info for ended, info, new, old in rows],
        )

    def _take(self, observations: Any, infos: Sequence[dict[str, Any]]) -> None:
        self._known = _reset_infos(self._venv)
        for index, (mask, info) in enumerate(zip(self.masks, infos, strict=True)):
            mask.hear((_row(observations, index), info))
            mask.require(info)


def _reset_infos(venv: VecEnv) -> list[dict[str, Any]]:
    return list(getattr(venv, "reset_infos", ())) or [{} for _ in range(venv.num_envs)]


def _row(observations: Any, index: int) -> dict[str, np.ndarray]:
    is_there = isinstance(observations, dict) and MASK_KEY in observations
    return {MASK_KEY: observations[MASK_KEY][index]} if is_there else {}
