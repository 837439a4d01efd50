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
    from sb3x.algorithms.imitation import imitate
    from sb3x.algorithms.league import League
    from sb3x.algorithms.pdqn import MPDQN, PDQN, SPDQN
    from sb3x.algorithms.pg import PG
    from sb3x.algorithms.ppg import PPG
    from sb3x.algorithms.ppo import PPO, MaskablePPO
    from sb3x.algorithms.pqn import PQN
    from sb3x.algorithms.random_agent import RandomAgent
    from sb3x.algorithms.recurrent_ppo import RecurrentPPO
    from sb3x.algorithms.sac import SAC
    from sb3x.algorithms.skill_curriculum import SkillCurriculum
    from sb3x.algorithms.td3 import DDPG, TD3
    from sb3x.api import Run, check_env, compare, sweep, train, tune
    from sb3x.envs.team.env import TeamEnv
    from sb3x.envs.turns.env import SelfPlayEnv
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
    from sb3x.run.stored import load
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
    "PQN",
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
    "League",
    "MaskablePPO",
    "NoisyDQN",
    "PrioritizedDQN",
    "Rainbow",
    "RandomAgent",
    "RecurrentPPO",
    "Run",
    "SelfPlayEnv",
    "SkillCurriculum",
    "TeamEnv",
    "check_env",
    "compare",
    "envs",
    "evaluate_policy",
    "imitate",
    "load",
    "load_prices",
    "make_vec_env",
    "sweep",
    "train",
    "tune",
    "wrappers",
]

# Imported on first use, because torch takes seconds to load.
_HOMES = {
    **dict.fromkeys(("Run", "check_env", "compare", "sweep", "train", "tune"), "sb3x.api"),
    **dict.fromkeys(("EvalCallback", "evaluate_policy"), "sb3x.algorithms.evaluation"),
    "Competition": "sb3x.multiagent.competition",
    "HerReplayBuffer": "stable_baselines3",
    "League": "sb3x.algorithms.league",
    "SelfPlayEnv": "sb3x.envs.turns.env",
    "SkillCurriculum": "sb3x.algorithms.skill_curriculum",
    "TeamEnv": "sb3x.envs.team.env",
    "imitate": "sb3x.algorithms.imitation",
    "load": "sb3x.run.stored",
    "load_prices": "sb3x.prices",
    "make_vec_env": "sb3x.vec.factory",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in __all__:
        return import_module("sb3x.config.registry").BY_CLASS_NAME[name].load_class()
    raise AttributeError(f"module 'sb3x' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
