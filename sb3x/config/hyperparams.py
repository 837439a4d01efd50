"""Checks hyperparameters: each by its annotation, and by the range that its name has anywhere."""

import operator
import re
from collections.abc import Container, Sequence
from functools import reduce
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, create_model

from sb3x.config.arguments import REQUIRED, Argument, Arguments
from sb3x.config.fields import (
    Count,
    Fraction,
    Integer,
    NonNegative,
    Number,
    Positive,
    Reference,
    Schedule,
    Settings,
)

# The keys that a `net_arch` may have, if it is not one list for all.
ON_POLICY: Sequence[set[str]] = ({"pi", "vf"}, {"pi"}, {"vf"}, set())
OFF_POLICY = ({"pi", "qf"},)
TEAMS = ({"pi", "vf"}, {"pi", "qf"})

_SEVERAL = Annotated[Integer, Field(gt=1)]
_RANGES = {
    "gamma gae_lambda td_lambda exploration_initial_eps exploration_final_eps final_lr_fraction "
    "priority_alpha priority_beta batch_norm_momentum munchausen": Fraction,
    "tau alpha noise_fraction": Annotated[Fraction, Field(gt=0)],
    "target_entropy_ratio line_search_shrinking_factor": Annotated[Number, Field(gt=0, lt=1)],
    "max_grad_norm target_kl rms_prop_eps noisy_std huber_delta ortho_gain batch_norm_eps "
    "exploration_fraction munchausen_temperature": Positive,
    "v_min v_max log_std_init alive_bonus_offset": Annotated[Number, Field(allow_inf_nan=False)],
    "learning_starts top_quantiles_to_drop_per_net renorm_warmup_steps": Annotated[
        Integer, Field(ge=0)
    ],
    "gradient_steps sde_sample_freq": Annotated[Integer, Field(ge=-1)],
    "n_atoms memory_span": _SEVERAL,
}
_RANGE_OF = {name: kind for names, kind in _RANGES.items() for name in names.split()}
_ANY_RANGE: dict[str, Any] = {"bool": bool, "int": Integer, "float": Number, "str": str}
_USUAL_RANGE = _ANY_RANGE | {"int": Count, "float": NonNegative}
_USUAL_RANGE |= {"class": str, "dict": dict[str, Any], "list": list[Count]}


def settings_model(
    name: str,
    own: Arguments,
    policy: Arguments,
    known: Container[str],
    towers: Sequence[set[str]],
) -> type[Settings]:
    """`known` are the names that mean what they do in sb3x."""

    def field(key: str, argument: Argument) -> Any:
        kind = _known_type(key, argument, towers) if key in known else _users_type(argument)
        return kind, ... if argument.default is REQUIRED else argument.default

    fields = {key: field(key, argument) for key, argument in own.items()}
    if "policy_kwargs" in own:
        options = {key: field(key, argument) for key, argument in policy.items()}
        fields["policy_kwargs"] = create_model("Policy", __base__=Settings, **options) | None, None
    return create_model(name, __base__=Settings, **fields)


def _users_type(argument: Argument) -> Any:
    kinds = argument.kinds.split()
    if not all(kind in _ANY_RANGE or kind == "None" or kind[0] == "=" for kind in kinds):
        return Any
    return _union([_ANY_RANGE[kind] for kind in kinds if kind in _ANY_RANGE], argument)


def _known_type(name: str, argument: Argument, towers: Sequence[set[str]]) -> Any:
    kinds = argument.kinds.split()
    if name in ("net_arch", "head_arch"):
        types = [_widths(towers) if towers else list[Count]]
    elif name in ("sets", "present", "edges", "points_at"):  # `SetPolicy` holds them to the env.
        return Any
    elif "function" in kinds:
        types = [NonNegative | Schedule if name == "noise_std" else Schedule]
    elif name in _OWN_TYPES and len(kinds) > 1:
        types = [_OWN_TYPES[name]]
    elif name == "batch_size" and towers is ON_POLICY:  # Its advantages are standardised.
        types = [_SEVERAL]
    elif name in _RANGE_OF:
        types = [_RANGE_OF[name]]
    elif name == "features_extractor_class" or "object" in kinds:
        types = [Reference | None]
    else:
        types = [_USUAL_RANGE[kind] for kind in kinds if kind in _USUAL_RANGE]
    return _union(types, argument)


def _union(types: list[Any], argument: Argument) -> Any:
    kinds = argument.kinds.split()
    if words := tuple(kind[1:] for kind in kinds if kind[0] == "="):
        types = [*types, Literal[words]]
    return reduce(operator.or_, [*types, None] if "None" in kinds else types)


def _widths(towers: Sequence[set[str]]) -> Any:
    critic = " or ".join(sorted(set().union(*towers) - {"pi"}, reverse=True))

    def check(widths: Any) -> Any:
        if isinstance(widths, dict) and set(widths) not in towers:
            raise ValueError(f"Input should be a list of widths, or one each under pi and {critic}")
        return widths

    return Annotated[list[Count] | dict[str, list[Count]], AfterValidator(check)]


def _temperature(value: Any) -> float | str:
    is_tuned = isinstance(value, str) and re.fullmatch(r"auto(_\d*\.?\d+(e-?\d+)?)?", value)
    if is_tuned or (type(value) in (int, float) and 0 <= value < float("inf")):
        return value
    raise ValueError("Input should be auto, auto_START or a number of 0 or more")


_OWN_TYPES: dict[str, Any] = {
    "ent_coef": Annotated[Any, PlainValidator(_temperature)],
    "target_entropy": Number | Literal["auto"],
    "train_freq": Annotated[
        Count | tuple[Count, Literal["step", "episode"]],
        PlainSerializer(lambda value: list(value) if isinstance(value, tuple) else value),
    ],
}
