"""The options of `load_prices`, and what one reading of a source has learnt so far."""

import functools
import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, ParamSpec, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sb3x.errors import InputError, unknown

P = ParamSpec("P")
T = TypeVar("T")
Values = Literal["prices", "returns", "percent_returns", "log_returns"]
_Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: (v,) if isinstance(v, str | int | float) else v)
]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, extra="forbid")

    values: Values = "prices"
    where: dict[str, _Names] | None = None
    columns: _Names = ()
    date_column: str | None = None
    ticker_column: str | None = None
    price_column: str | None = None
    dayfirst: bool | None = None
    date_format: str | None = None
    timezone: str | None = None
    decimal: Literal[".", ","] | None = None
    na_values: _Names = ()
    sep: Annotated[str, Field(pattern=r"^[\t -!#-~]$")] | None = None
    encoding: str | None = None
    sheet_name: str | None = None


def checks_options(load: Callable[P, T]) -> Callable[P, T]:
    """Options also come from config files, where a misspelt one must not be a TypeError."""

    @functools.wraps(load)
    def checked(*args: P.args, **options: P.kwargs) -> T:
        Reading.start("price", {name: options[name] for name in options.keys() - {"path"}})
        return load(*args, **options)

    return checked


class Undecided(InputError):
    """A file has two readings. The other files of its folder may settle it."""


@dataclass
class Reading:
    subject: str
    options: Options
    notices: list[str] = field(default_factory=list)
    shown: dict[str, set[Any]] = field(default_factory=lambda: defaultdict(set))
    """By option, the values that the files so far have shown it to have."""
    is_second_pass: bool = False

    @classmethod
    def start(cls, subject: str, given: dict[str, Any]) -> Self:
        try:
            return cls(subject, Options(**given))
        except ValidationError as error:
            name, cause = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
            if name not in Options.model_fields:
                raise unknown("option", name, Options.model_fields) from None
            cause = "It must be one ASCII character" if name == "sep" else cause
            raise InputError(f"The option {name} cannot be {given[name]!r}. {cause}.") from None

    def advice(self, cause: str, case: str, **option: object) -> str:
        """The cause, and how to set the option that helps in that case."""
        ((name, value),) = option.items()
        flag = f"{self.subject}_options={{{name}: {json.dumps(value, ensure_ascii=False)}}}"
        return f"{cause}. {case}, pass {name}={value!r} (on the command line, '{flag}')."

    def refusal(self, cause: str, case: str, **option: object) -> InputError:
        return InputError(self.advice(cause, case, **option))

    def show(self, option: str, value: T) -> T:
        self.shown[option].add(value)
        return value

    def settle(self, option: str, doubt: str) -> Any:
        """The value that all the other files agree on."""
        if not self.is_second_pass or len(self.shown[option]) != 1:
            raise Undecided(doubt)
        return next(iter(self.shown[option]))
