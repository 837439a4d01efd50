"""The types of settings, and plain messages for values that do not fit them."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from sb3x.errors import InputError, unknown

LINEAR_PREFIX = "lin_"


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _schedule(value: Any) -> float | str:
    is_linear = isinstance(value, str) and value.startswith(LINEAR_PREFIX)
    try:
        number = float(value.removeprefix(LINEAR_PREFIX) if is_linear else _not_a_flag(value))
    except (TypeError, ValueError):
        number = math.nan
    if not 0 < number < math.inf:
        raise ValueError("Input should be a number above 0, or lin_NUMBER for a decay to 0")
    return value if is_linear else number


Integer = Annotated[int, BeforeValidator(_not_a_flag)]
Count = Annotated[Integer, Field(gt=0)]
Number = Annotated[float, BeforeValidator(_not_a_flag)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[Number, Field(ge=0, le=1)]
Schedule = Annotated[Any, PlainValidator(_schedule)]
ImportPath = Annotated[str, Field(pattern=r"^[\w.]+:\w+$")]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


SettingsT = TypeVar("SettingsT", bound=Settings)


def validate(model: type[SettingsT], values: Mapping[str, Any], kind: str) -> SettingsT:
    """`kind` says what the keys are, as in "ppo hyperparameter"."""
    try:
        return model.model_validate(values)
    except ValidationError as failure:
        error = failure.errors()[0]
    path, owner = _locate(model, error["loc"])
    if error["type"] in ("extra_forbidden", "invalid_key"):
        raise unknown(f"{path} key" if path else kind, error["loc"][-1], owner.model_fields)
    if error["type"] == "missing":
        raise InputError(f"The {kind} {path} is missing.")
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    raise InputError(f"Bad {kind} {path}={error['input']!r}: {reason}.")


def _locate(model: type[Settings], location: tuple[Any, ...]) -> tuple[str, type[Settings]]:
    """The dotted name of the deepest field at `location`, and the deepest model there."""
    names = []
    for name in location:
        if name not in model.model_fields:
            break
        names.append(name)
        annotation = model.model_fields[name].annotation
        for option in (annotation, *get_args(annotation)):
            if isinstance(option, type) and issubclass(option, Settings):
                model = option
    return ".".join(names), model
