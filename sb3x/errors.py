"""The errors and notices that sb3x gives its users."""

import difflib
import warnings
from collections.abc import Iterable
from pathlib import Path

# Env checkers take a few random actions. Only an agent that ignores masks takes this many.
CARELESS_STEPS = 32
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


def notify(message: str) -> None:
    warnings.warn(message, Notice, stacklevel=3)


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
