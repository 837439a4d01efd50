"""The errors and notices that sb3x gives its users."""

import difflib
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

# Env checkers take a few random actions. Only an agent that ignores masks takes this many.
CARELESS_STEPS = 32
_MOST_NAMES = 8
_given: ContextVar[set[str]] = ContextVar("notices")
USE_MASKS = (
    "Use sb3x.MaskablePPO or sb3x.PPO, sb3x.EvalCallback and sb3x.evaluate_policy, and pass "
    "action_masks= to predict()."
)


class InputError(ValueError):
    """A setting, a file or an env is at fault. The message names the cause."""


class MaskError(InputError):
    """An action mask is malformed, or would not hold."""


class EnvFault(InputError):
    """An env returns what gymnasium's interface does not allow."""


class Notice(UserWarning):
    """sb3x went on, in a way that the user should know about."""


class RunFailedError(RuntimeError):
    """The input was good, but the work failed. Any cause is chained."""


class KeptNote(str):
    """A note on an exception that ended work under way: what is kept, and how to go on."""


def notify(message: str) -> None:
    given = _given.get(set())
    if message not in given:
        given.add(message)
        warnings.warn(message, Notice, stacklevel=3)


@contextmanager
def each_notice_once() -> Iterator[None]:
    """A run makes its env for each split, and would repeat every doubt about the data."""
    token = _given.set(set())
    try:
        yield
    finally:
        _given.reset(token)


def announce(line: str) -> None:
    """Progress goes to standard error, which leaves standard output to results."""
    print(line, file=sys.stderr, flush=True)


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that looks most like `name`, in any letter case."""
    by_folded = {option.casefold(): option for option in known}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """An error for a name that is not among `known`, with the nearest one that is."""
    options = sorted(known)
    match = nearest(str(name), options)
    if match:
        return InputError(f"Unknown {kind} {name!r}. Did you mean {match!r}?")
    return InputError(f"Unknown {kind} {name!r}. Choose from: {', '.join(options) or 'none'}.")


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {error.strerror or error}.")


def listed(names: Iterable[str]) -> str:
    """For a message, which has room for only a few."""
    names = list(names)
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
