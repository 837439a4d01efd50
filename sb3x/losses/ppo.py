"""PPO's loss (Schulman et al. 2017, arXiv:1707.06347, equations 7 and 9), as SB3 computes it."""

from dataclasses import dataclass

import numpy as np
import torch as th

from sb3x.losses.policy_gradient import Objective


@dataclass(frozen=True)
class ClippedObjective(Objective):
    clip_range: float
    clip_range_vf: float | None
    ent_coef: float
    vf_coef: float
    normalize_advantage: bool

    def _gains(self, advantages: th.Tensor, log_prob: th.Tensor, log_ratio: th.Tensor) -> th.Tensor:
        ratio = log_ratio.exp()
        clipped_ratio = ratio.clamp(1 - self.clip_range, 1 + self.clip_range)
        return th.minimum(advantages * ratio, advantages * clipped_ratio)


def approximate_kl(log_ratio: np.ndarray) -> float:
    """KL(old, new) by the estimator `r - 1 - log r`, which SB3 uses too."""
    return float(np.mean(np.expm1(log_ratio) - log_ratio))


def clip_fraction(log_ratio: np.ndarray, clip_range: float) -> float:
    return np.count_nonzero(np.abs(np.expm1(log_ratio)) > clip_range) / len(log_ratio)
