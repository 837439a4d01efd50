"""The types of settings, and plain messages for values that do not fit them."""

import math
import reprlib
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from sb3x.errors import InputError, nearest, unknown
from sb3x.user_code import REFERENCE

LINEAR_PREFIX = "lin_"
_LINEAR_END = "_to_"

_brief = reprlib.Repr()
_brief.maxstring = 200


class SettingError(InputError):
    """`keys` lead to the setting at fault, so that the file which holds it can be named."""

    def __init__(self, message: str, keys: tuple[Any, ...] = ()) -> None:
        super().__init__(message)
        self.keys = keys


def spelled_as(name: Any, known: Iterable[str]) -> Any:
    """The known name that differs from `name` in letter case at most, or else `name`."""
    if not isinstance(name, str):
        return name
    plain = unicodedata.normalize("NFKC", name).casefold()  # No-break spaces and wide letters too.
    return next((option for option in known if option.casefold() == plain), name)


def linear(start: float, end: float) -> str:
    return f"{LINEAR_PREFIX}{start:.10g}{_LINEAR_END}{end:.10g}"


def linear_ends(value: Any) -> tuple[float, float] | None:
    """Where `lin_START` or `lin_START_to_END` starts and ends. None for any other value."""
    if not (isinstance(value, str) and value.startswith(LINEAR_PREFIX)):
        return None
    start, has_end, end = value.removeprefix(LINEAR_PREFIX).partition(_LINEAR_END)
    return float(start), float(end) if has_end else 0.0


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _reference(value: str) -> str:
    if not REFERENCE.fullmatch(value):
        raise ValueError("Input should be module:name or file.py:name")
    return value


def _schedule(value: Any) -> float | str:
    if isinstance(value, str) and REFERENCE.fullmatch(value):
        return value
    value = value.lower() if isinstance(value, str) else value
    try:
        start, end = linear_ends(value) or (float(_not_a_flag(value)), 0.0)
    except (TypeError, ValueError, OverflowError):
        start = end = math.nan
    if not (0 < start < math.inf and 0 <= end < math.inf):
        raise ValueError(
            "Input should be a number above 0, lin_NUMBER for a decay to 0, lin_START_to_END, "
            "or a function as file.py:name"
        )
    return value if linear_ends(value) else start


Integer = Annotated[int, BeforeValidator(_not_a_flag)]
Count = Annotated[Integer, Field(gt=0, lt=2**63)]
Number = Annotated[float, BeforeValidator(_not_a_flag)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[Number, Field(ge=0, le=1)]
Schedule = Annotated[Any, PlainValidator(_schedule)]
Reference = Annotated[str, AfterValidator(_reference)]


def _names_in(annotation: Any) -> list[str]:
    """The choices of every `Literal` within a type."""
    parts = get_args(annotation)
    if get_origin(annotation) is Literal:
        return [part for part in parts if isinstance(part, str)]
    return [name for part in parts for name in _names_in(part)]


class Settings(BaseModel):
    # A command uses a few of the many models, and building them all would take half a second.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        return spelled_as(value, _names_in(cls.model_fields[str(info.field_name)].annotation))


SettingsT = TypeVar("SettingsT", bound=Settings)


def validate(model: type[SettingsT], values: Mapping[str, Any], kind: str) -> SettingsT:
    """`kind` says what the keys are, as in "ppo hyperparameter"."""
    try:
        return model.model_validate(values)
    except ValidationError as failure:
        error = failure.errors()[0]
    names, owner = _locate(model, error["loc"])
    path, value = ".".join(names), error["input"]
    if error["type"] in ("extra_forbidden", "invalid_key"):
        key = error["loc"][-1]
        refusal = unknown(f"{path} key" if path else kind, key, owner.model_fields)
        raise SettingError(str(refusal), (*names, key))
    if error["type"] == "missing":
        raise InputError(f"The {kind} {path} is missing.")
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    message = f"Bad {kind} {path}={_brief.repr(value)}: {reason}."
    field = owner.model_fields.get(names[-1]) if names else None
    if field and isinstance(value, str) and (match := nearest(value, _names_in(field.annotation))):
        message += f" Did you mean {match!r}?"
    raise SettingError(message, tuple(names))


def _locate(model: type[Settings], location: tuple[Any, ...]) -> tuple[list[str], type[Settings]]:
    """The names that lead to the deepest field at `location`, and the deepest model there."""
    names = []
    for name in location:
        if name not in model.model_fields:
            break
        names.append(name)
        annotation = model.model_fields[name].annotation
        for option in (annotation, *get_args(annotation)):
            if isinstance(option, type) and issubclass(option, Settings):
                model = option
    return names, model
