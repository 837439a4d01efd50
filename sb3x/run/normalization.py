"""`VecNormalize`'s scaling of observations, frozen, and storable without a pickle."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from stable_baselines3.common.vec_env import VecNormalize

from sb3x.wrappers.set_layout import WHOLE, by_key


@dataclass(frozen=True)
class ObservationScaler:
    means: dict[str, np.ndarray]
    deviations: dict[str, np.ndarray]
    clip: float

    @classmethod
    def of(cls, venv: VecNormalize | None) -> Self | None:
        if venv is None or not venv.norm_obs:
            return None
        moments = by_key(venv.obs_rms)
        return cls(
            {key: part.mean.copy() for key, part in moments.items()},
            {key: np.sqrt(part.var + venv.epsilon) for key, part in moments.items()},
            venv.clip_obs,
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        means, deviations = (
            {key: np.array(values) for key, values in stored[name].items()}
            for name in ("means", "deviations")
        )
        return cls(means, deviations, stored["clip"])

    def to_json(self) -> dict[str, Any]:
        return {
            "means": {key: values.tolist() for key, values in self.means.items()},
            "deviations": {key: values.tolist() for key, values in self.deviations.items()},
            "clip": self.clip,
        }

    def __call__(self, observation: Any) -> Any:
        if not isinstance(observation, dict):
            return self._scale(WHOLE, observation)
        return {**observation, **{key: self._scale(key, observation[key]) for key in self.means}}

    def _scale(self, key: str, values: Any) -> np.ndarray:
        scaled = (np.asarray(values) - self.means[key]) / self.deviations[key]
        return scaled.clip(-self.clip, self.clip).astype(np.float32)
