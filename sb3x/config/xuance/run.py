"""Whole XuanCe configs: one for a run, or one for each group of competing agents."""

from collections.abc import Mapping, Sequence
from typing import Any

from sb3x.config.fields import spelled_as
from sb3x.config.registry import find_algorithm
from sb3x.config.translation import Layer, Note, naming
from sb3x.config.xuance import single, teams
from sb3x.config.xuance.envs import translate_env
from sb3x.config.xuance.keys import checked
from sb3x.config.xuance.source import SourceConfig
from sb3x.errors import InputError, unknown

_SIGNS = {"agent", "env_name", "env_id", "running_steps", "parallels", "learner", "runner"}
_SAME_NAME = """PG A2C PPO PPG DDPG TD3 SAC DQN QRDQN PDQN MPDQN SPDQN RANDOM IQL VDN QMIX OWQMIX
    DCG MFQ IAC COMA VDAC IPPO MAPPO MFAC IDDPG MADDPG MATD3 ISAC MASAC"""
_ALGORITHMS = {name: name.lower() for name in _SAME_NAME.split()} | {
    "PPO_Clip": "ppo",
    "DDQN": "double_dqn",
    "Duel_DQN": "dueling_dqn",
    "NoisyDQN": "noisy_dqn",
    "PerDQN": "prioritized_dqn",
    "C51DQN": "c51",
    "QTRAN_base": "qtran",
    "DCG_S": "dcg",
}
_NOT_HERE = """PPO_KL NPG DRQN DreamerV2 DreamerV3 CWQMIX QTRAN_alt ITD3 IC3Net CommNet TarMAC
    TD3BC TD3_BC_Agent CURL SPR DrQ"""
_GROUPS_OF_RUNNER = {"runnercompetition": "apart", "marl": "together"}
_SHARED_BY_GROUPS = (
    "env",
    "env_kwargs",
    "n_envs",
    "n_timesteps",
    "seed",
    "eval_every",
    "eval_episodes",
)


def recognises(values: Mapping[Any, Any]) -> bool:
    names = {str(key).lower() for key in values}
    return bool(names & _SIGNS) and not names & {"algo", "hyperparams"}


def translate(files: Sequence[Layer], overrides: Mapping[str, Any]) -> Layer:
    """`overrides` are the flags and later files, which derived values follow."""
    layers = [_translate_file(file, overrides) for file in files]
    if len(layers) == 1:
        return layers[0]
    if overrides.get("algo"):
        raise InputError(
            "Each of these XuanCe configs names its group's agent, so leave out --algo."
        )
    for layer in layers:
        algo = layer.values["algo"]
        if algo != "random" and algo not in teams.TRANSLATORS:
            raise InputError(
                f"{layer.source}: Several XuanCe configs are one for each group of a team, but "
                f"{algo} trains one agent."
            )
    # A RANDOM config says nothing of the run, not even whether the actions are continuous.
    first = min(layers, key=lambda layer: layer.values["algo"] == "random")
    shared = {key: first.values[key] for key in ("n_envs", "n_timesteps")}
    groups, notes = [], []
    for file, layer in zip(files, layers, strict=True):
        keys = ["env"] if layer.values["algo"] == "random" else _SHARED_BY_GROUPS
        if others := [key for key in keys if layer.values[key] != first.values[key]]:
            text = f"no effect: its own {', '.join(others)}: the run has those of {first.source}."
            notes.append(Note(f"{layer.source}: {text}"))
        learner = _translate_file(file, {**overrides, **shared})
        groups.append({key: learner.values[key] for key in ("algo", "hyperparams")})
        notes += learner.notes
    source = ", ".join(file.source for file in files)
    return Layer({**first.values, "groups": groups}, source, notes)


def _translate_file(file: Layer, overrides: Mapping[str, Any]) -> Layer:
    wanted = find_algorithm(overrides["algo"]).name if overrides.get("algo") else None
    with naming(file.source):
        _refuse_other_agents(file.values)
        config = SourceConfig(checked(file.values), overrides)
        algo = _algorithm(config)
        if wanted in (*single.TRANSLATORS, *teams.TRANSLATORS, "random"):
            algo = wanted
        task = translate_env(config)
        _run_settings(config, algo)
        if algo in teams.TRANSLATORS:
            teams.translate_team(config, algo, task)
            runner = (config.get("runner") or "").lower()
            config.values["groups"] = _GROUPS_OF_RUNNER.get(runner, "auto")
        elif algo != "random":
            single.translate_agent(config, algo)
    if config.policy_kwargs:
        config.hyperparams["policy_kwargs"] = config.policy_kwargs
    values = {"algo": wanted or algo, "env": task.env, **config.values}
    notes = config.notes(f"{algo} on this env has no use for it")
    named = [Note(f"{file.source}: {text}", is_routine) for text, is_routine in notes]
    return Layer({**values, "hyperparams": config.hyperparams}, file.source, named)


def _refuse_other_agents(values: Mapping[Any, Any]) -> None:
    """Before the keys are checked, since such an agent has keys of its own."""
    agent = next((value for key, value in values.items() if str(key).lower() == "agent"), None)
    if spelled_as(agent, _NOT_HERE.split()) in _NOT_HERE.split():
        raise InputError(f"sb3x does not have XuanCe's agent {agent}. See `sb3x list`.")


def _algorithm(config: SourceConfig) -> str:
    agent = spelled_as(config.need("agent"), _ALGORITHMS)
    if agent not in _ALGORITHMS:
        raise unknown("agent", agent, _ALGORITHMS)
    if agent == "SAC":
        classes = f"{config.get('policy')} {config.get('learner')}".lower()
        if "categorical" in classes or "sacdis" in classes:
            return "discrete_sac"
    return _ALGORITHMS[agent]


def _run_settings(config: SourceConfig, algo: str) -> None:
    values = config.values
    config.copy(values, "seed", n_envs="parallels", n_timesteps="running_steps")
    config.copy(values, eval_every="eval_interval", eval_episodes="test_episode")
    if (config.keys.get("vectorize") or "").upper() == "NOREQUIRED":
        values["n_envs"] = 1
        config.get("vectorize")
        config.ignore("NOREQUIRED makes one env", "parallels")
    if algo == "random":  # The shortest run there is, and then one evaluation.
        values |= {"n_timesteps": values["n_envs"], "eval_every": None}
        config.ignore("RANDOM only evaluates", "running_steps", "eval_interval")
    for name in ("n_envs", "n_timesteps"):
        values[name] = config.count(name, values[name])
    if device := config.get("device", "").lower():
        # XuanCe falls back on the CPU where there is no GPU.
        values["device"] = "auto" if device in ("gpu", "cuda", "cuda:0") else device
        if values["device"] != device and "device" not in config.overrides:
            config.differs(
                f"device: {device} becomes auto, which takes a GPU only for pictures, since small "
                "nets are quicker on a CPU. --device cuda insists."
            )
