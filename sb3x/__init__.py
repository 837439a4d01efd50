"""Stable-Baselines3 with the hard parts done. Importing it registers the env ids."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sb3x import envs, wrappers

if TYPE_CHECKING:
    from sb3x.algorithms.a2c import A2C
    from sb3x.algorithms.discrete_sac import DiscreteSAC
    from sb3x.algorithms.dqn import (
        C51,
        DQN,
        QRDQN,
        DoubleDQN,
        DuelingDQN,
        NoisyDQN,
        PrioritizedDQN,
        Rainbow,
    )
    from sb3x.algorithms.evaluation import EvalCallback, evaluate_policy
    from sb3x.algorithms.pdqn import MPDQN, PDQN, SPDQN
    from sb3x.algorithms.pg import PG
    from sb3x.algorithms.ppg import PPG
    from sb3x.algorithms.ppo import PPO, MaskablePPO
    from sb3x.algorithms.random_agent import RandomAgent
    from sb3x.algorithms.recurrent_ppo import RecurrentPPO
    from sb3x.algorithms.sac import SAC
    from sb3x.algorithms.td3 import DDPG, TD3
    from sb3x.envs.portfolio.prices import load_prices
    from sb3x.run.agent import load
    from sb3x.vec.factory import make_vec_env

__version__ = "0.1.0"

__all__ = [
    "A2C",
    "C51",
    "DDPG",
    "DQN",
    "MPDQN",
    "PDQN",
    "PG",
    "PPG",
    "PPO",
    "QRDQN",
    "SAC",
    "SPDQN",
    "TD3",
    "DiscreteSAC",
    "DoubleDQN",
    "DuelingDQN",
    "EvalCallback",
    "MaskablePPO",
    "NoisyDQN",
    "PrioritizedDQN",
    "Rainbow",
    "RandomAgent",
    "RecurrentPPO",
    "envs",
    "evaluate_policy",
    "load",
    "load_prices",
    "make_vec_env",
    "wrappers",
]

# Imported on first use, because torch takes seconds to load.
_HOMES = {
    "A2C": "sb3x.algorithms.a2c",
    "C51": "sb3x.algorithms.dqn",
    "DDPG": "sb3x.algorithms.td3",
    "DQN": "sb3x.algorithms.dqn",
    "DiscreteSAC": "sb3x.algorithms.discrete_sac",
    "DoubleDQN": "sb3x.algorithms.dqn",
    "DuelingDQN": "sb3x.algorithms.dqn",
    "EvalCallback": "sb3x.algorithms.evaluation",
    "MPDQN": "sb3x.algorithms.pdqn",
    "MaskablePPO": "sb3x.algorithms.ppo",
    "NoisyDQN": "sb3x.algorithms.dqn",
    "PDQN": "sb3x.algorithms.pdqn",
    "PG": "sb3x.algorithms.pg",
    "PPG": "sb3x.algorithms.ppg",
    "PPO": "sb3x.algorithms.ppo",
    "PrioritizedDQN": "sb3x.algorithms.dqn",
    "QRDQN": "sb3x.algorithms.dqn",
    "Rainbow": "sb3x.algorithms.dqn",
    "RandomAgent": "sb3x.algorithms.random_agent",
    "RecurrentPPO": "sb3x.algorithms.recurrent_ppo",
    "SAC": "sb3x.algorithms.sac",
    "SPDQN": "sb3x.algorithms.pdqn",
    "TD3": "sb3x.algorithms.td3",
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
