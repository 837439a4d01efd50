"""The algorithms that `--algo` can name: the registered ones, and any class of the user's."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

from sb3x.config.algorithm import CHOICES, Algorithm, find_class
from sb3x.config.hyperparams import OFF_POLICY, ON_POLICY, TEAMS
from sb3x.errors import InputError, unknown
from sb3x.user_code import REFERENCE
from sb3x.wrappers.action_layout import ActionLayout
from sb3x.wrappers.parameterised import is_parameterised

_PACKAGES = ("sb3x.", "stable_baselines3.", "sb3_contrib.")


def _entry(name: str, path: str, summary: str, **traits: Any) -> Algorithm:
    """`path` is from the package of its family, or a class of sb3-contrib's."""
    package = "sb3x.multiagent" if traits.get("for_teams") else "sb3x.algorithms"
    if ":" in path:
        return Algorithm(name, f"{package}.{path}", summary, **traits)
    return Algorithm(name, f"sb3_contrib:{path}", f"sb3-contrib's {path}: {summary}", **traits)


def _family(presets: str, towers: Any, *actions: Any, **traits: Any) -> Any:
    return partial(_entry, preset_family=presets, towers=towers, action_spaces=actions, **traits)


_ppo, _a2c, _pg, _trpo = (
    _family(presets, ON_POLICY, *CHOICES, Box) for presets in ("ppo", "a2c", "pg", "trpo")
)
_sac, _td3, _tqc = (_family(presets, OFF_POLICY, Box) for presets in ("sac", "td3", "tqc"))
_maskable, _ars = partial(_ppo, action_spaces=CHOICES), _family("ars", (), Discrete, Box)
_dqn, _discrete_sac = _family("dqn", (), Discrete), _family("discrete_sac", OFF_POLICY, Discrete)
_pdqn = _family("pdqn", OFF_POLICY, Tuple, Dict, reads_structure=is_parameterised)
_team_q = _family("team_q", TEAMS, MultiDiscrete, for_teams=True)
_team_pg = _family("team_pg", TEAMS, MultiDiscrete, Box, for_teams=True)
_team_coma = partial(_team_pg, action_spaces=(MultiDiscrete,))
_team_ddpg = partial(_team_pg, preset_family="team_ddpg")
_random = _family("random", (), Space)

# After a change here or to a constructor, run scripts/list_arguments.py.
_REGISTERED: list[Algorithm] = [
    _maskable("maskable_ppo", "ppo:MaskablePPO", "sb3-contrib's MaskablePPO, faster"),
    _ppo("ppo", "ppo:PPO", "SB3's PPO, faster, with masks if the env has them"),
    _ppo("recurrent_ppo", "recurrent_ppo:RecurrentPPO", "PPO on an LSTM or a GRU, with masks"),
    _ppo("ppg", "ppg:PPG", "Phasic Policy Gradient: PPO with an auxiliary phase"),
    _a2c("a2c", "a2c:A2C", "SB3's A2C, with masks if the env has them"),
    _pg("pg", "pg:PG", "REINFORCE: the policy gradient, with no critic"),
    _dqn("dqn", "dqn:DQN", "SB3's DQN, faster, with masks and the options below"),
    _dqn("double_dqn", "dqn:DoubleDQN", "DQN with double Q-learning"),
    _dqn("dueling_dqn", "dqn:DuelingDQN", "double DQN with dueling streams"),
    _dqn("noisy_dqn", "dqn:NoisyDQN", "DQN that explores by learned noise"),
    _dqn("prioritized_dqn", "dqn:PrioritizedDQN", "double DQN with prioritised replay"),
    _dqn("c51", "dqn:C51", "DQN on a categorical distribution of returns"),
    _dqn("qrdqn", "dqn:QRDQN", "DQN on quantiles of the return"),
    _dqn("rainbow", "dqn:Rainbow", "double, dueling, noisy, prioritised, 3-step C51"),
    _dqn("pqn", "pqn:PQN", "Q-learning on many envs, with no replay", preset_family="pqn"),
    _sac("sac", "sac:SAC", "SB3's SAC, faster"),
    _discrete_sac("discrete_sac", "discrete_sac:DiscreteSAC", "SAC for a choice, with masks"),
    _td3("td3", "td3:TD3", "SB3's TD3, faster"),
    _td3("ddpg", "td3:DDPG", "SB3's DDPG, faster"),
    _pdqn("pdqn", "pdqn:PDQN", "for one choice with parameters, with masks"),
    _pdqn("mpdqn", "pdqn:MPDQN", "P-DQN with a pass for each choice; try it first"),
    _pdqn("spdqn", "pdqn:SPDQN", "P-DQN with a Q-network for each choice"),
    _team_q("iql", "q_learning:IQL", "each agent learns its own Q"),
    _team_q("vdn", "q_learning:VDN", "the team's Q is the sum of the agents'"),
    _team_q("qmix", "q_learning:QMIX", "the team's Q is a monotonic mix"),
    _team_q("owqmix", "owqmix:OWQMIX", "QMIX, weighted toward the best actions"),
    _team_q("qtran", "qtran:QTRAN", "utilities tied to a free joint Q"),
    _team_q("dcg", "dcg:DCG", "pairwise payoffs on a coordination graph"),
    _team_q("mfq", "mfq:MFQ", "Q-learning on the others' mean action"),
    _team_pg("iac", "policy_gradient:IAC", "an actor-critic for each agent"),
    _team_coma("coma", "coma:COMA", "a central critic, a counterfactual baseline"),
    _team_pg("vdac", "policy_gradient:VDAC", "actor-critic on mixed values"),
    _team_pg("ippo", "policy_gradient:IPPO", "PPO for each agent"),
    _team_pg("mappo", "policy_gradient:MAPPO", "IPPO with a central critic"),
    _team_coma("mfac", "coma:MFAC", "actor-critic on the others' mean action"),
    _team_ddpg("iddpg", "ddpg:IDDPG", "DDPG for each agent"),
    _team_ddpg("maddpg", "ddpg:MADDPG", "IDDPG with a central critic"),
    _team_ddpg("matd3", "ddpg:MATD3", "MADDPG with TD3's twin critics"),
    _team_ddpg("isac", "sac:ISAC", "SAC for each agent"),
    _team_ddpg("masac", "sac:MASAC", "ISAC with central critics"),
    _tqc("tqc", "TQC", "SAC with truncated quantile critics"),
    _tqc("crossq", "CrossQ", "SAC with batch norm and no targets"),
    _trpo("trpo", "TRPO", "trust regions; no masks"),
    _ars("ars", "ARS", "random search; no masks"),
    _random("random", "random_agent:RandomAgent", "uniform over the legal actions"),
]
ALGORITHMS = {algorithm.name: algorithm for algorithm in _REGISTERED}
BY_CLASS_NAME = {each.import_path.rpartition(":")[2]: each for each in _REGISTERED}


def find_algorithm(name: object) -> Algorithm:
    if REFERENCE.fullmatch(str(name)):
        return _of_class(str(name), find_class(str(name)))
    key = str(name).lower().replace("-", "_")
    if key not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    return ALGORITHMS[key]


@cache
def _of_class(reference: str, cls: type) -> Algorithm:
    """It takes after its nearest registered base. A stock class stands for sb3x's of its name."""
    bases = [base.__name__ for base in cls.__mro__ if base.__module__.startswith(_PACKAGES)]
    if "BaseAlgorithm" not in bases:
        raise InputError(f"{reference} is no algorithm: it does not derive from BaseAlgorithm.")
    base = next((BY_CLASS_NAME[name] for name in bases if name in BY_CLASS_NAME), None)
    if base is None:
        return Algorithm(reference, reference, for_teams="TeamAlgorithm" in bases)
    if base.load_class() is cls:
        return base
    return replace(base, name=reference, import_path=reference, base=base)


def fitting_algorithms(
    action_space: Space[Any], layout: ActionLayout | None = None, is_team: bool = False
) -> list[str]:
    """A team's own algorithms come first. The others would steer it as one agent."""
    fitting = [a for a in ALGORITHMS.values() if a.fits(action_space, layout)]
    for_teams = [a.name for a in fitting if a.for_teams and is_team]
    return for_teams + [a.name for a in fitting if not a.for_teams]


def require_fit(
    algorithm: Algorithm,
    action_space: Space[Any],
    env: str,
    layout: ActionLayout | None = None,
    is_team: bool = False,
) -> None:
    if algorithm.fits(action_space, layout) and (is_team or not algorithm.for_teams):
        return
    learners = [n for n in fitting_algorithms(action_space, layout, is_team) if n != "random"]
    advice = f"Try --algo {', '.join(learners)}." if learners else "No learner here fits them."
    if algorithm.for_teams and not is_team:
        if env.endswith((":env", ":raw_env")):  # PettingZoo's names for the form with turns.
            advice += " If its agents act at once, give its parallel_env."
        raise InputError(f"{algorithm.name} trains a team, but {env} has one agent. {advice}")
    own_space = layout.space if layout else action_space
    raise InputError(
        f"{algorithm.name} does not fit {env}, whose actions are {own_space}. {advice}"
    )
