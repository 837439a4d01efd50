"""sb3x's gymnasium envs. They need no torch, and importing this package registers their ids."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium as gym

if TYPE_CHECKING:
    from sb3x.envs.portfolio.env import (
        PortfolioContinuousEnv,
        PortfolioDiscreteEnv,
        PortfolioEnv,
    )

__all__ = ["PortfolioContinuousEnv", "PortfolioDiscreteEnv", "PortfolioEnv"]

ENTRY_POINTS = {
    "Portfolio-v0": "sb3x.envs.portfolio.env:PortfolioEnv",
    "PortfolioDiscrete-v0": "sb3x.envs.portfolio.env:PortfolioDiscreteEnv",
    "PortfolioContinuous-v0": "sb3x.envs.portfolio.env:PortfolioContinuousEnv",
}

for _env_id, _entry_point in ENTRY_POINTS.items():
    gym.register(_env_id, _entry_point)


def __getattr__(name: str) -> Any:
    # An env's module loads on first use, so that `import sb3x` does not wait for pandas.
    for entry_point in ENTRY_POINTS.values():
        module, class_name = entry_point.split(":")
        if class_name == name:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'sb3x.envs' has no attribute {name!r}")
