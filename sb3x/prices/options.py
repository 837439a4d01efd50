"""The options of `load_prices`, and what one reading of a source has learnt so far."""

import functools
import json
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sb3x.errors import InputError, unknown

T = TypeVar("T")

_Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: (v,) if isinstance(v, str | int | float) else v)
]


class Options(BaseModel):
    """docs/prices.md describes each. Where pandas has the option, this has its name."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    sep: Annotated[str, Field(pattern=r"^[\t -!#-~]$")] | None = None
    encoding: str | None = None
    sheet_name: str | None = None
    decimal: Literal[".", ","] | None = None
    dayfirst: bool | None = None
    date_format: str | None = None
    timezone: str | None = None
    na_values: _Names = ()
    date_column: str | None = None
    ticker_column: str | None = None
    price_column: str | None = None
    columns: _Names = ()

    @classmethod
    def check(cls, given: dict[str, Any]) -> Self:
        for name in given:
            if name not in cls.model_fields:
                raise unknown("option", name, cls.model_fields)
        try:
            return cls(**given)
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            cause = "It must be one ASCII character" if name == "sep" else fault["msg"]
            raise InputError(f"The option {name} cannot be {given[name]!r}. {cause}.") from error


class Undecided(InputError):
    """A file has two readings. The other files of its folder may settle it."""


@dataclass
class Reading:
    options: Options
    subject: Literal["price", "feature"]
    notices: list[str] = field(default_factory=list)
    shown: dict[str, set[Any]] = field(default_factory=dict)
    """By option, the values that the files so far have shown it to have."""
    is_second_pass: bool = False
    known_dates: dict[str, Any] = field(default_factory=dict)
    """The files of a folder share most of their dates, so each is worked out once."""

    def hint(self, **option: object) -> str:
        """How to set one option, in Python and on the command line."""
        ((name, value),) = option.items()
        as_yaml = json.dumps(value, ensure_ascii=False)
        return (
            f"pass {name}={value!r} (on the command line, "
            f"'{self.subject}_options={{{name}: {as_yaml}}}')"
        )

    def wants(self, name: str) -> bool:
        """Whether the option `columns` keeps an asset or a feature."""
        return not self._wanted or name.casefold() in self._wanted

    @functools.cached_property
    def _wanted(self) -> set[str]:
        return {name.casefold() for name in self.options.columns}

    def show(self, option: str, value: T) -> T:
        self.shown.setdefault(option, set()).add(value)
        return value

    def settle(self, option: str, doubt: str) -> Any:
        """The value that all the other files agree on."""
        values = self.shown.get(option, set())
        if not self.is_second_pass or len(values) != 1:
            raise Undecided(doubt)
        return next(iter(values))
