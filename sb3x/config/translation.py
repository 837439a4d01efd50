"""What a config file becomes, whichever library it was written for."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sb3x.config.fields import spelled_as
from sb3x.errors import InputError

_POLICIES = (
    *(f"{kind}{memory}Policy" for kind in ("Mlp", "Cnn", "MultiInput") for memory in ("", "Lstm")),
    "LinearPolicy",
    "PerAssetPolicy",
    "TiltPolicy",
)
_TORCH_CLASSES = {
    "activation_fn": ("ReLU", "LeakyReLU", "ELU", "GELU", "SELU", "SiLU", "Tanh", "Sigmoid"),
    "optimizer_class": ("Adam", "AdamW", "RMSprop", "SGD"),
}
# The keys within any other mapping belong to someone else's code, and keep their case.
_SECTIONS = ("hyperparams", "policy_kwargs", "normalize", "net_arch", "head_arch")


class Note(NamedTuple):
    text: str
    is_routine: bool = False
    """Whether the run does just what the file meant. Only a dry run shows these."""


@dataclass
class Layer:
    """Values under sb3x's names, and the file that they came from, if any."""

    values: dict[str, Any]
    source: str = ""
    notes: list[Note] = field(default_factory=list)


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Put the name of a file, if there is one, before any complaint about it."""
    try:
        yield
    except InputError as error:
        if source:
            error.args = (f"{source}: {error}",)
        raise


def respelled(values: Mapping[Any, Any], spell: Callable[[str], str]) -> dict[Any, Any]:
    """The mapping with its keys spelled anew. Two that become one are an error."""
    result = {}
    for key, value in values.items():
        name = spell(key) if isinstance(key, str) else key
        if name in result:
            raise InputError(f"The key {name!r} is given twice, in different letter case.")
        result[name] = value
    return result


def in_our_case(values: Mapping[Any, Any]) -> dict[Any, Any]:
    """Settings under SB3's names, typed in any letter case, as sb3x spells them."""
    result = respelled(values, str.lower)
    for key, value in result.items():
        if key in _SECTIONS and isinstance(value, Mapping):
            result[key] = in_our_case(value)
        elif key == "policy":
            result[key] = spelled_as(value, _POLICIES)
        elif key in _TORCH_CLASSES:
            result[key] = spelled_as(value, _TORCH_CLASSES[key])
        elif key == "device" and isinstance(value, str):
            result[key] = value.lower()
    return result


def is_none(value: Any) -> bool:
    """People who live in Python write its `None` in YAML too."""
    return value is None or (isinstance(value, str) and value.lower() == "none")


def no_effect(keys: Iterable[str], reason: str) -> Note:
    return Note(f"no effect: {', '.join(keys)}: {reason}.")
