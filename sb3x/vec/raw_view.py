"""Looks under `VecNormalize`, so that replayed steps can be normalised by today's statistics."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import (
    VecCheckNan,
    VecEnv,
    VecMonitor,
    VecNormalize,
    VecTransposeImage,
    VecVideoRecorder,
)

# These leave alone every value that `VecNormalize` scales.
_HARMLESS = (VecCheckNan, VecMonitor, VecTransposeImage, VecVideoRecorder)


class RawView:
    """Under any other wrapper, such as `VecFrameStack`, values stay as the agent saw them."""

    def __init__(self, venv: VecEnv) -> None:
        while isinstance(venv, _HARMLESS):
            venv = venv.venv
        self.normalizer = venv if isinstance(venv, VecNormalize) else None

    def observations(self, seen: Any) -> Any:
        """The raw form of the VecEnv's latest observations."""
        normalizer = self.normalizer
        if normalizer is None or not normalizer.norm_obs:
            return seen
        raw = normalizer.old_obs
        if isinstance(raw, dict):
            return {**seen, **{key: raw[key].copy() for key in normalizer.norm_obs_keys or ()}}
        return raw.copy()

    def rewards(self, seen: np.ndarray) -> np.ndarray:
        return seen if self.normalizer is None else self.normalizer.get_original_reward()

    def with_endings(self, raw: Any, dones: np.ndarray, infos: list[dict[str, Any]]) -> Any:
        """`raw`, with the last observation of each ended episode in place of the next's first."""
        endings = {
            index: last if self.normalizer is None else self.normalizer.unnormalize_obs(last)
            for index in dones.nonzero()[0].tolist()
            if (last := infos[index].get("terminal_observation")) is not None
        }
        if not endings:
            return raw
        if not isinstance(raw, dict):
            return _replaced(raw, endings)
        return {
            key: _replaced(part, {index: last[key] for index, last in endings.items()})
            for key, part in raw.items()
        }


def _replaced(batch: np.ndarray, rows: dict[int, Any]) -> np.ndarray:
    batch = batch.copy()
    for index, row in rows.items():
        # Undoing the scaling turns 3 into 2.9999, which an integer array would cut to 2.
        batch[index] = np.rint(row) if batch.dtype.kind in "iu" else row
    return batch
