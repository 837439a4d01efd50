"""A XuanCe config's env, as an id with arguments and wrappers."""

import re
from collections.abc import Callable
from typing import NamedTuple

from sb3x.config.env_names import PLACEHOLDER
from sb3x.config.fields import spelled_as
from sb3x.config.xuance.source import SourceConfig
from sb3x.envs.simulators.ids import FOOTBALL_SCENARIOS
from sb3x.envs.starcraft.maps import MAPS, SIMULATORS, playable_map
from sb3x.errors import InputError, unknown

_PARTICLE_STEPS = 25
_WAREHOUSE_STEPS = 500
_OUR_PARTICLES = re.compile(r"simple_(spread|push|adversary|reference)_v\d+")
_FOOTBALL_NICKNAMES = {
    "1v1": "1_vs_1_easy",
    "5v5": "5_vs_5",
    "11v11": "11_vs_11_stochastic",
    "11v11_competition": "11_vs_11_competition",
    "11v11_kaggle": "11_vs_11_kaggle",
    "11v11_easy": "11_vs_11_easy_stochastic",
    "11v11_hard": "11_vs_11_hard_stochastic",
    "3v1": "academy_3_vs_1_with_keeper",
    "corner": "academy_corner",
    "ca_easy": "academy_counterattack_easy",
    "ca_hard": "academy_counterattack_hard",
    "eg": "academy_empty_goal",
    "eg_close": "academy_empty_goal_close",
    "psk": "academy_pass_and_shoot_with_keeper",
    "rpsk": "academy_run_pass_and_shoot_with_keeper",
    "rs": "academy_run_to_score",
    "rsk": "academy_run_to_score_with_keeper",
    "single_gvl": "academy_single_goal_versus_lazy",
}


class Task(NamedTuple):
    env: str
    episode_limit: int | None = None
    shares_reward: bool = False
    """Whether XuanCe gives every agent the team's reward."""


def _gymnasium(config: SourceConfig, given: str | None) -> Task:
    env = given or config.need("env_id")
    if env.lower().removeprefix("envpool:").startswith("carracing"):
        config.values["env_kwargs"]["continuous"] = False  # XuanCe makes it so for every agent.
    config.ignore("the env keeps its own time limit, as in XuanCe", "max_episode_steps")
    return Task(env)


def _atari(config: SourceConfig, given: str | None) -> Task:
    if re.fullmatch(r"\w+_v\d+", env_id := config.keys.get("env_id", "")):
        raise InputError(
            f"{env_id} is one of PettingZoo's Atari games for several players. sb3x's team "
            "algorithms read flat observations, and have no convolutions for its pictures."
        )
    kwargs = config.values["env_kwargs"]
    config.copy(kwargs, "full_action_space", frameskip="frame_skip")
    frames = {"grayscale": _one_of(config, "obs_type", "grayscale", "rgb") == "grayscale"}
    config.copy(frames, "noop_max", frame_stack="num_stack", size="img_size")
    config.values["wrappers"] = [{"sb3x.wrappers:AtariFrames": {**frames, "frame_skip": 1}}]
    return Task(given or config.need("env_id"))


def _minigrid(config: SourceConfig, given: str | None) -> Task:
    wrappers = config.values["wrappers"]
    if config.get("RGBImgPartialObsWrapper"):
        wrappers.append("minigrid.wrappers:RGBImgPartialObsWrapper")
    else:
        config.differs("XuanCe shows the agent pixels even when RGBImgPartialObsWrapper is off.")
    wants_picture = "CNN" in config.get("representation")
    if config.get("ImgObsWrapper") or wants_picture:
        wrappers.append("minigrid.wrappers:ImgObsWrapper")
    else:
        parts = {"filter_keys": ["image", "direction"]}
        wrappers.append({"gymnasium.wrappers:FilterObservation": parts})
    if not wants_picture:
        wrappers.append("gymnasium.wrappers:FlattenObservation")
    config.differs("XuanCe multiplies MiniGrid's rewards by 10, and sb3x leaves them as they are.")
    return Task(given or config.need("env_id"))


def _metadrive(config: SourceConfig, given: str | None) -> Task:
    config.values["env_kwargs"] |= config.get("env_config") or {}
    # In the files as published, it has lost its indentation under env_config.
    config.copy(config.values["env_kwargs"], "map")
    config.get("env_id")
    return Task(given or "MetaDrive-v0")


def _drones(config: SourceConfig, given: str | None) -> Task:
    env = given or f"Drones/{_one_of(config, 'env_id', 'HoverAviary', 'MultiHoverAviary')}-v0"
    _one_of(config, "obs_type", "kin")
    kwargs = config.values["env_kwargs"]
    config.copy(kwargs, act="act_type", episode_length="max_episode_steps")
    if "multi" in env.lower():
        config.copy(kwargs, "num_drones")
    else:
        config.ignore("HoverAviary has one drone", "num_drones")
    config.differs(
        "XuanCe replaces this task's reward and episode ends with its own. sb3x keeps those of "
        "gym-pybullet-drones, so returns are not comparable."
    )
    return Task(env, kwargs.get("episode_length"))


def _particles(config: SourceConfig, given: str | None) -> Task:
    env = given or config.need("env_id")
    if env.lower().startswith("simple_") and not _OUR_PARTICLES.fullmatch(env.lower()):
        env = f"mpe2.{env.lower()}:parallel_env"
    config.copy(config.values["env_kwargs"], continuous_actions="continuous_action")
    return Task(env, _PARTICLE_STEPS)


def _warehouse(config: SourceConfig, given: str | None) -> Task:
    config.ignore("rware keeps its own time limit, as in XuanCe", "max_episode_steps")
    return Task(given or config.need("env_id"), _WAREHOUSE_STEPS)


def _magent(config: SourceConfig, given: str | None) -> Task:
    kwargs = config.values["env_kwargs"]
    config.copy(kwargs, "map_size", "max_cycles", "minimap_mode", "extra_features")
    return Task(given or config.need("env_id"), kwargs.get("max_cycles"))


def _starcraft(config: SourceConfig, given: str | None) -> Task:
    simulator, _, map_name = re.sub(r"(?i)-v0$", "", given or "SMAC").partition("/")
    simulator, later = spelled_as(simulator, SIMULATORS), config.overrides.get("env_kwargs")
    if isinstance(later, dict) and "map_name" in later and not map_name:
        map_name = str(later["map_name"])
    map_name = spelled_as(map_name or config.need("env_id"), MAPS)
    limit = playable_map(simulator, map_name).episode_limit
    if simulator != "SMAC":
        config.differs(f"{simulator} is not StarCraft II, so win rates are not those of SMAC.")
    return Task(f"{simulator}/{map_name}-v0", limit, shares_reward=True)


def _football(config: SourceConfig, given: str | None) -> Task:
    kwargs = config.values["env_kwargs"]
    if given is None:
        name = config.get("scenario") or config.need("env_id")
        config.get("env_id")
        scenario = _FOOTBALL_NICKNAMES.get(name.lower()) or spelled_as(name, FOOTBALL_SCENARIOS)
        if scenario not in FOOTBALL_SCENARIOS:
            raise unknown("football scenario", name, FOOTBALL_SCENARIOS)
        given = f"Football/{scenario}-v0"
    _one_of(config, "obs_type", "simple115v2")
    if config.get("num_adversary"):
        raise InputError("num_adversary must be 0: the game's own players are the other side.")
    config.copy(kwargs, n_agents="num_agent", rewards="rewards_type", stacked="use_stacked_frames")
    config.copy(kwargs, episode_length="max_episode_steps")
    config.ignore("simple115v2 has no minimap", "smm_width", "smm_height")
    return Task(given, kwargs.get("episode_length"), shares_reward=True)


def _users_own(config: SourceConfig, given: str | None) -> Task:
    reason = "they are for the env that you give, which --env-kwargs sets up"
    config.ignore(reason, "env_id", "continuous_action", "max_episode_steps")
    return Task(given or PLACEHOLDER, config.keys.get("max_episode_steps"))


class _Family(NamedTuple):
    read: Callable[[SourceConfig, str | None], Task]
    members: str
    """A pattern for each `--env` that the family's keys still apply to."""


_ANY_ID = "(envpool:)?[^:]+"
_FAMILIES = {
    "Classic Control": _Family(_gymnasium, _ANY_ID),
    "Box2D": _Family(_gymnasium, _ANY_ID),
    "MuJoCo": _Family(_gymnasium, _ANY_ID),
    "Platform": _Family(_gymnasium, _ANY_ID),
    "Atari": _Family(_atari, r"(ale_py:)?(ALE/.+|\w+-v4)"),
    "MiniGrid": _Family(_minigrid, r"(minigrid:)?(MiniGrid|BabyAI)-.+"),
    "MetaDrive": _Family(_metadrive, r"MetaDrive(-v\d+)?"),
    "Drone": _Family(_drones, "Drones/.+"),
    "Drones": _Family(_drones, "Drones/.+"),
    "mpe": _Family(_particles, r"MPE\w+(-v\d+)?|simple_\w+|mpe2\..+"),
    "RoboticWarehouse": _Family(_warehouse, "rware-.+"),
    "MAgent2": _Family(_magent, r"MAgent2[/.].+|(?!simple_)\w+_v\d+"),
    "StarCraft2": _Family(_starcraft, rf"({'|'.join(SIMULATORS)})(/\w+)?(-v0)?"),
    "Football": _Family(_football, r"Football(/.+|-v\d+)?"),
    PLACEHOLDER: _Family(_users_own, ".+"),
}


def translate_env(config: SourceConfig) -> Task:
    """Fills in the env's arguments and wrappers."""
    given = str(config.overrides["env"]) if config.overrides.get("env") else None
    name = spelled_as(config.need("env_name"), _FAMILIES)
    family = _FAMILIES.get(name)
    if given is None:
        if family is None:
            refusal = unknown("env_name", name, _FAMILIES)
            raise InputError(f"{refusal} For an env of your own, pass --env.")
        return family.read(config, None)

    reason = f"the env is {given}"
    if family and re.fullmatch(family.members, given, re.IGNORECASE):
        task = family.read(config, given)
        config.ignore(reason, *config.unread({"env_id", "scenario"}))
        return task
    own_keys = {"env_name", "env_id"}
    if family:
        trial = SourceConfig(config.keys, {})
        family.read(trial, None)
        own_keys |= config.keys.keys() - trial.unread(config.keys) - {"representation"}
    config.ignore(reason, *own_keys)
    return Task(given, config.keys.get("max_episode_steps"))


def _one_of(config: SourceConfig, key: str, *options: str) -> str:
    value = spelled_as(config.get(key, options[0]), options)
    if value not in options:
        raise unknown(key, value, options)
    return value
