"""Everything that defines a run. It is what `--dry-run` prints and `config.yaml` holds."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer

from sb3x.config import yaml_text
from sb3x.config.algorithm import Algorithm
from sb3x.config.fields import Count, Integer, Number, Positive, Settings, validate
from sb3x.config.registry import find_algorithm
from sb3x.errors import InputError

FORMAT_VERSION = 1

Wrapper = str | dict[str, Any]
"""`module:Class` or `file.py:Class`, alone or as the one key of a mapping to its arguments."""
_WRAPPER = re.compile(r"([\w.]+|.+\.py):\w+")


class Normalization(Settings):
    """The arguments of SB3's `VecNormalize`."""

    norm_obs: bool = True
    norm_reward: bool = True
    clip_obs: Positive = 10.0
    clip_reward: Positive = 10.0


def _from_flag(value: Any) -> Any:
    return {"norm_obs": value, "norm_reward": value} if isinstance(value, bool) else value


def _wrappers(value: Any) -> list[Wrapper]:
    entries = value if isinstance(value, list | tuple) else [] if value is None else [value]
    for entry in entries:
        is_pair = isinstance(entry, dict) and len(entry) == 1
        name, kwargs = name_and_kwargs(entry) if is_pair else (entry, {})
        if not (isinstance(name, str) and _WRAPPER.fullmatch(name) and isinstance(kwargs, dict)):
            raise ValueError(
                "Input should be a list of module:Class, or of {module:Class: {argument: value}}"
            )
    return list(entries)


def name_and_kwargs(wrapper: Wrapper) -> tuple[str, dict[str, Any]]:
    if isinstance(wrapper, str):
        return wrapper, {}
    ((name, kwargs),) = wrapper.items()
    return name, {} if kwargs is None else kwargs


class Group(Settings):
    """The learner of one group of competing agents."""

    algo: str
    hyperparams: dict[str, Any] = Field(default_factory=dict)


def _from_name(value: Any) -> Any:
    return {"algo": value} if isinstance(value, str) else value


_Group = Annotated[Group, BeforeValidator(_from_name)]
Groups = dict[str, _Group] | list[_Group] | Literal["auto", "apart", "together"]


class RunConfig(Settings):
    format_version: Annotated[Count, Field(le=FORMAT_VERSION)] = FORMAT_VERSION
    algo: str
    env: str
    preset: bool = True
    """Whether the preset for the env fills in what is not given. If not, the defaults do."""
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    wrappers: Annotated[list[Wrapper], BeforeValidator(_wrappers)] = Field(default_factory=list)
    """Innermost first, and all above the `Monitor`, so that returns stay the env's own."""
    n_envs: Count = 1
    n_timesteps: Count = 100_000
    stop_at_return: Annotated[Number, Field(allow_inf_nan=False)] | None = None
    """Training stops once the last ten training episodes average more than this."""
    stop_at_eval_return: Annotated[Number, Field(allow_inf_nan=False)] | None = None
    """Training stops once an evaluation reaches this."""
    seed: Annotated[Integer, Field(ge=0, lt=2**31)] = 0
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    policy: str | None = None
    """By default, the one that fits the observations."""
    normalize: Annotated[Normalization, BeforeValidator(_from_flag)] = Normalization(
        norm_obs=False, norm_reward=False
    )
    eval_every: Count | None = None
    """Steps between evaluations; by default a twentieth of the run, and at least 10,000."""
    eval_episodes: Count = 10
    eval_max_steps: Count = 30_000
    """A deterministic policy can loop for ever in an env that has no time limit."""
    model_choice: Literal["best", "late"] = "best"
    """The best by evaluation, or else the last unless that one is better by more than luck."""
    checkpoint_every: Count | None = None
    keep_checkpoints: Annotated[Integer, Field(ge=0)] = 3
    """How many of the newest checkpoints are kept. With 0, none is written."""
    hyperparams: dict[str, Any] = Field(default_factory=dict)
    groups: Groups = "auto"
    """Whether a team's groups learn `apart`, each with `algo`, or `together`; `auto` asks the env.

    Or their own learners, by name or in the env's order. A group that is not named gets `algo`.
    """

    @property
    def algorithm(self) -> Algorithm:
        return find_algorithm(self.algo)

    def to_yaml(self) -> str:
        return yaml_text.dump(self.model_dump())

    @model_serializer(mode="wrap")
    def _without_unasked(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A sweep knows its jobs by a hash of their configs, so a newer key shows only if given."""
        values = dump(self)
        if "model_choice" not in self.model_fields_set:
            values.pop("model_choice", None)
        return values


def check_config(values: Mapping[str, Any]) -> RunConfig:
    """A config whose hyperparameters are checked against its algorithm, typed and complete."""
    version = values.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"This config has format_version {version}, and needs a newer sb3x.")
    config = validate(RunConfig, values, "setting")
    groups: Any = config.groups
    if isinstance(groups, dict):
        groups = {name: _checked_group(group) for name, group in groups.items()}
    elif isinstance(groups, list):
        groups = [_checked_group(group) for group in groups]
    return config.model_copy(update={**_checked_learner(config), "groups": groups})


def _checked_learner(learner: RunConfig | Group) -> dict[str, Any]:
    algorithm = find_algorithm(learner.algo)
    # Defaults are written out, except under policy_kwargs, where they depend on the policy.
    complete = algorithm.settings().model_dump() | learner.hyperparams
    settings = validate(algorithm.settings, complete, f"{algorithm.name} hyperparameter")
    hyperparams = settings.model_dump(exclude_unset=True)
    # A sweep knows its jobs by a hash of their configs, so newer keys show only when they matter.
    if "part_credit" not in learner.hyperparams:
        hyperparams.pop("part_credit", None)
    if hyperparams.get("cuda_graph") is False:
        del hyperparams["cuda_graph"]
    return {"algo": algorithm.name, "hyperparams": hyperparams}


def _checked_group(group: Group) -> Group:
    checked = Group(**_checked_learner(group))
    if checked.algo != "random" and not find_algorithm(checked.algo).for_teams:
        raise InputError(f"A group needs a multi-agent algorithm or random, not {checked.algo}.")
    return checked
