"""sb3x's gymnasium envs. They need no torch, and importing this package registers their ids."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from sb3x.envs.doom.ids import SCENARIOS

if TYPE_CHECKING:
    from sb3x.envs.doom.env import DoomEnv
    from sb3x.envs.platform import PlatformEnv
    from sb3x.envs.portfolio.env import (
        PortfolioContinuousEnv,
        PortfolioDiscreteEnv,
        PortfolioEnv,
    )
    from sb3x.envs.sampling import SamplingEnv

__all__ = [
    "DoomEnv",
    "PlatformEnv",
    "PortfolioContinuousEnv",
    "PortfolioDiscreteEnv",
    "PortfolioEnv",
    "SamplingEnv",
]

ENTRY_POINTS = {
    "Portfolio-v0": "sb3x.envs.portfolio.env:PortfolioEnv",
    "PortfolioDiscrete-v0": "sb3x.envs.portfolio.env:PortfolioDiscreteEnv",
    "PortfolioContinuous-v0": "sb3x.envs.portfolio.env:PortfolioContinuousEnv",
    "Platform-v0": "sb3x.envs.platform:PlatformEnv",
    "Sampling-v0": "sb3x.envs.sampling:SamplingEnv",
    "MPESpread-v0": "sb3x.envs.mpe.env:SpreadEnv",
    "MPEPush-v0": "sb3x.envs.mpe.env:PushEnv",
    "MPEAdversary-v0": "sb3x.envs.mpe.env:AdversaryEnv",
    "MPEReference-v0": "sb3x.envs.mpe.env:ReferenceEnv",
    **dict.fromkeys([*SCENARIOS, "Doom-v0"], "sb3x.envs.doom.env:DoomEnv"),
}

for _env_id, _entry_point in ENTRY_POINTS.items():
    _kwargs = {"scenario": SCENARIOS[_env_id]} if _env_id in SCENARIOS else {}
    gym.register(_env_id, _entry_point, kwargs=_kwargs)


def __getattr__(name: str) -> Any:
    # An env's module loads on first use, so that `import sb3x` does not wait for pandas.
    for entry_point in ENTRY_POINTS.values():
        module, class_name = entry_point.split(":")
        if class_name == name:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'sb3x.envs' has no attribute {name!r}")
