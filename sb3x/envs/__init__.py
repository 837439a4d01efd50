"""sb3x's gymnasium envs. They need no torch, and importing this package registers their ids."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from sb3x.envs.batched import BatchedEnv, Simulator
from sb3x.envs.doom.ids import SCENARIOS
from sb3x.envs.simulators.ids import register_simulators
from sb3x.envs.starcraft.ids import BATTLES
from sb3x.envs.task import Task

if TYPE_CHECKING:
    from sb3x.envs.doom.env import DoomEnv
    from sb3x.envs.jobshop import JobShopEnv
    from sb3x.envs.platform import PlatformEnv
    from sb3x.envs.portfolio.env import (
        PortfolioContinuousEnv,
        PortfolioDiscreteEnv,
        PortfolioEnv,
    )
    from sb3x.envs.sampling import SamplingEnv
    from sb3x.envs.starcraft.adapter import StarCraftEnv
    from sb3x.envs.tsp import TSPEnv

__all__ = [
    "BatchedEnv",
    "DoomEnv",
    "JobShopEnv",
    "PlatformEnv",
    "PortfolioContinuousEnv",
    "PortfolioDiscreteEnv",
    "PortfolioEnv",
    "SamplingEnv",
    "Simulator",
    "StarCraftEnv",
    "TSPEnv",
    "Task",
]

ENTRY_POINTS = {
    "Portfolio-v0": "sb3x.envs.portfolio.env:PortfolioEnv",
    "PortfolioDiscrete-v0": "sb3x.envs.portfolio.env:PortfolioDiscreteEnv",
    "PortfolioContinuous-v0": "sb3x.envs.portfolio.env:PortfolioContinuousEnv",
    "Platform-v0": "sb3x.envs.platform:PlatformEnv",
    "Sampling-v0": "sb3x.envs.sampling:SamplingEnv",
    "TSP-v0": "sb3x.envs.tsp:TSPEnv",
    "JobShop-v0": "sb3x.envs.jobshop:JobShopEnv",
    "MPESpread-v0": "sb3x.envs.mpe.env:SpreadEnv",
    "MPEPush-v0": "sb3x.envs.mpe.env:PushEnv",
    "MPEAdversary-v0": "sb3x.envs.mpe.env:AdversaryEnv",
    "MPEReference-v0": "sb3x.envs.mpe.env:ReferenceEnv",
    **dict.fromkeys([*SCENARIOS, "Doom-v0"], "sb3x.envs.doom.env:DoomEnv"),
}

for _env_id, _entry_point in ENTRY_POINTS.items():
    _kwargs = {"scenario": SCENARIOS[_env_id]} if _env_id in SCENARIOS else {}
    gym.register(_env_id, _entry_point, kwargs=_kwargs)

# These need other packages, which load when one is made.
_MAGENT_GAMES = {
    "adversarial_pursuit": 4,
    "battle": 4,
    "battlefield": 5,
    "combined_arms": 6,
    "gather": 5,
    "tiger_deer": 4,
}
for _game, _version in _MAGENT_GAMES.items():
    gym.register(
        f"MAgent2/{_game}-v{_version}",
        "sb3x.envs.team.magent:MAgentEnv",
        kwargs={"game": f"{_game}_v{_version}"},
    )
for _env_id, (_entry_point, _kwargs) in BATTLES.items():
    gym.register(_env_id, _entry_point, kwargs=_kwargs)
register_simulators()


def __getattr__(name: str) -> Any:
    # An env's module loads on first use, so that `import sb3x` does not wait for pandas.
    for entry_point in (*ENTRY_POINTS.values(), "sb3x.envs.starcraft.adapter:StarCraftEnv"):
        module, class_name = entry_point.split(":")
        if class_name == name:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'sb3x.envs' has no attribute {name!r}")
