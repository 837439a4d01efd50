"""Stable-Baselines3 with the hard parts done. Importing it registers the env ids."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sb3x import envs, wrappers

if TYPE_CHECKING:
    from sb3x.algorithms.evaluation import EvalCallback, evaluate_policy
    from sb3x.algorithms.ppo import PPO, MaskablePPO
    from sb3x.envs.portfolio.prices import load_prices
    from sb3x.run.agent import load
    from sb3x.vec.factory import make_vec_env

__version__ = "0.1.0"

__all__ = [
    "PPO",
    "EvalCallback",
    "MaskablePPO",
    "envs",
    "evaluate_policy",
    "load",
    "load_prices",
    "make_vec_env",
    "wrappers",
]

# Imported on first use, because torch takes seconds to load.
_HOMES = {
    "EvalCallback": "sb3x.algorithms.evaluation",
    "MaskablePPO": "sb3x.algorithms.ppo",
    "PPO": "sb3x.algorithms.ppo",
    "evaluate_policy": "sb3x.algorithms.evaluation",
    "load": "sb3x.run.agent",
    "load_prices": "sb3x.envs.portfolio.prices",
    "make_vec_env": "sb3x.vec.factory",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sb3x' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
