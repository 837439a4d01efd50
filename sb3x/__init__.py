"""Stable-Baselines3 with the hard parts done. Importing it registers the env ids."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sb3x import envs, wrappers
from sb3x.moved import MovedModules

if TYPE_CHECKING:
    from sb3_contrib import ARS, TQC, TRPO, CrossQ
    from stable_baselines3 import HerReplayBuffer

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
    from sb3x.envs.team.env import TeamEnv
    from sb3x.multiagent.coma import COMA, MFAC
    from sb3x.multiagent.competition import Competition
    from sb3x.multiagent.dcg import DCG
    from sb3x.multiagent.ddpg import IDDPG, MADDPG, MATD3
    from sb3x.multiagent.mfq import MFQ
    from sb3x.multiagent.owqmix import OWQMIX
    from sb3x.multiagent.policy_gradient import IAC, IPPO, MAPPO, VDAC
    from sb3x.multiagent.q_learning import IQL, QMIX, VDN
    from sb3x.multiagent.qtran import QTRAN
    from sb3x.multiagent.sac import ISAC, MASAC
    from sb3x.prices import load_prices
    from sb3x.run.agent import load
    from sb3x.vec.factory import make_vec_env

__version__ = "0.1.0"

sys.meta_path.insert(0, MovedModules())

__all__ = [
    "A2C",
    "ARS",
    "C51",
    "COMA",
    "DCG",
    "DDPG",
    "DQN",
    "IAC",
    "IDDPG",
    "IPPO",
    "IQL",
    "ISAC",
    "MADDPG",
    "MAPPO",
    "MASAC",
    "MATD3",
    "MFAC",
    "MFQ",
    "MPDQN",
    "OWQMIX",
    "PDQN",
    "PG",
    "PPG",
    "PPO",
    "QMIX",
    "QRDQN",
    "QTRAN",
    "SAC",
    "SPDQN",
    "TD3",
    "TQC",
    "TRPO",
    "VDAC",
    "VDN",
    "Competition",
    "CrossQ",
    "DiscreteSAC",
    "DoubleDQN",
    "DuelingDQN",
    "EvalCallback",
    "HerReplayBuffer",
    "MaskablePPO",
    "NoisyDQN",
    "PrioritizedDQN",
    "Rainbow",
    "RandomAgent",
    "RecurrentPPO",
    "TeamEnv",
    "envs",
    "evaluate_policy",
    "load",
    "load_prices",
    "make_vec_env",
    "wrappers",
]

# Imported on first use, because torch takes seconds to load.
_HOMES = {
    **dict.fromkeys(("ARS", "CrossQ", "TQC", "TRPO"), "sb3_contrib"),
    "HerReplayBuffer": "stable_baselines3",
    "A2C": "sb3x.algorithms.a2c",
    "C51": "sb3x.algorithms.dqn",
    "COMA": "sb3x.multiagent.coma",
    "Competition": "sb3x.multiagent.competition",
    "DCG": "sb3x.multiagent.dcg",
    "DDPG": "sb3x.algorithms.td3",
    "DQN": "sb3x.algorithms.dqn",
    "DiscreteSAC": "sb3x.algorithms.discrete_sac",
    "DoubleDQN": "sb3x.algorithms.dqn",
    "DuelingDQN": "sb3x.algorithms.dqn",
    "EvalCallback": "sb3x.algorithms.evaluation",
    "IAC": "sb3x.multiagent.policy_gradient",
    "IDDPG": "sb3x.multiagent.ddpg",
    "IPPO": "sb3x.multiagent.policy_gradient",
    "IQL": "sb3x.multiagent.q_learning",
    "ISAC": "sb3x.multiagent.sac",
    "MADDPG": "sb3x.multiagent.ddpg",
    "MAPPO": "sb3x.multiagent.policy_gradient",
    "MASAC": "sb3x.multiagent.sac",
    "MATD3": "sb3x.multiagent.ddpg",
    "MFAC": "sb3x.multiagent.coma",
    "MFQ": "sb3x.multiagent.mfq",
    "MPDQN": "sb3x.algorithms.pdqn",
    "MaskablePPO": "sb3x.algorithms.ppo",
    "NoisyDQN": "sb3x.algorithms.dqn",
    "OWQMIX": "sb3x.multiagent.owqmix",
    "PDQN": "sb3x.algorithms.pdqn",
    "PG": "sb3x.algorithms.pg",
    "PPG": "sb3x.algorithms.ppg",
    "PPO": "sb3x.algorithms.ppo",
    "PrioritizedDQN": "sb3x.algorithms.dqn",
    "QMIX": "sb3x.multiagent.q_learning",
    "QRDQN": "sb3x.algorithms.dqn",
    "QTRAN": "sb3x.multiagent.qtran",
    "Rainbow": "sb3x.algorithms.dqn",
    "RandomAgent": "sb3x.algorithms.random_agent",
    "RecurrentPPO": "sb3x.algorithms.recurrent_ppo",
    "SAC": "sb3x.algorithms.sac",
    "SPDQN": "sb3x.algorithms.pdqn",
    "TD3": "sb3x.algorithms.td3",
    "TeamEnv": "sb3x.envs.team.env",
    "VDAC": "sb3x.multiagent.policy_gradient",
    "VDN": "sb3x.multiagent.q_learning",
    "evaluate_policy": "sb3x.algorithms.evaluation",
    "load": "sb3x.run.agent",
    "load_prices": "sb3x.prices",
    "make_vec_env": "sb3x.vec.factory",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sb3x' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
