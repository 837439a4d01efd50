"""One XuanCe config in translation, with an account of what became of each key."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from sb3x.config.translation import Note, no_effect
from sb3x.config.xuance.keys import DEFAULTS, WHY_UNUSED
from sb3x.errors import InputError


class SourceConfig:
    """A key counts as used once it is read. `overrides` are the flags and later files."""

    def __init__(self, keys: dict[str, Any], overrides: Mapping[str, Any]) -> None:
        self.keys = keys
        self.overrides = overrides
        self.hyperparams: dict[str, Any] = {}
        self.policy_kwargs: dict[str, Any] = {}
        self.values: dict[str, Any] = {"env_kwargs": {}, "wrappers": []}
        self._used: dict[str, str] = {}
        """Our name for each key that was read."""
        self._reasons: dict[str, str] = {}
        self._notes: list[Note] = []

    def get(self, key: str, default: Any = None) -> Any:
        self._used.setdefault(key, key)
        return self.keys.get(key, DEFAULTS.get(key, default))

    def need(self, key: str) -> Any:
        if (value := self.get(key)) is None:
            raise InputError(f"The XuanCe key {key} is missing.")
        return value

    def copy(self, target: dict[str, Any], *same: str, **renamed: str) -> None:
        """Copy the keys that the file has. Each of `renamed` is `our_name="XuanCe's"`."""
        for ours, theirs in ({key: key for key in same} | renamed).items():
            if (value := self.get(theirs)) is not None:
                target[ours], self._used[theirs] = value, ours

    def switched(self, switch: str, key: str, default: Any = None) -> Any:
        """The value of `key` if `switch` is on, else None."""
        if self.get(switch):
            return self.get(key, default)
        self.ignore(f"{switch} is off", key)
        return None

    def unread(self, keys: Iterable[str]) -> set[str]:
        return set(keys) - self._used.keys()

    def is_overridden(self, hyperparam: str) -> bool:
        return hyperparam in self.later_hyperparams()

    def count(self, name: str, value: int) -> int:
        """A count to derive others from: the later one if that is good, and else `value`."""
        later = self.overrides.get(name, self.later_hyperparams().get(name))
        is_count = isinstance(later, int | float) and 1 <= later < 2**63 and later == int(later)
        return int(later) if is_count else value

    def convert(self, keys: str, how: str, **hyperparams: Any) -> None:
        self.hyperparams |= hyperparams
        shown = [f"{k}={v}" for k, v in hyperparams.items() if not self.is_overridden(k)]
        if shown:
            self._notes.append(Note(f"converted: {keys} -> {', '.join(shown)}: {how}.", True))

    def differs(self, text: str) -> None:
        self._notes.append(Note(f"differs: {text}"))

    def ignore(self, reason: str, *keys: str) -> None:
        self._reasons |= dict.fromkeys(keys, reason)

    def notes(self, other_reason: str) -> list[Note]:
        """`other_reason` is for the keys that nothing read."""
        used, unused = [], defaultdict(list)
        for key in self.keys:
            if key in self._used and key not in self._reasons:
                used.append(key if self._used[key] == key else f"{key} as {self._used[key]}")
            else:
                unused[self._reasons.get(key) or WHY_UNUSED.get(key, other_reason)].append(key)
        routine = [Note(f"used: {', '.join(used)}.", is_routine=True)]
        return routine + self._notes + [no_effect(keys, why) for why, keys in unused.items()]

    def later_hyperparams(self) -> Mapping[str, Any]:
        later = self.overrides.get("hyperparams")
        return later if isinstance(later, Mapping) else {}
