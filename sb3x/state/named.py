"""State under keys that outlive the attributes behind them."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from sb3x.errors import notify


def state_keys(*same: str, **attributes: str) -> dict[str, str]:
    """The attribute, or dotted path, behind each key. Checkpoints hold the keys, so those stay."""
    return dict(zip(same, same, strict=True)) | attributes


class Stateful:
    """Each class lists in `_STATE` only the keys that it adds to those of its bases."""

    _STATE = state_keys()

    def state_dict(self) -> dict[str, Any]:
        """What a resumed run needs back, beside nets and optimizers. Arrays are not copied.

        A run reads it at `on_rollout_start`, and loads it at `on_training_start`. A subclass may
        add numbers, strings, arrays, tensors and collections of them, under keys of its own.
        """
        paths = self._state_paths().items()
        return {key: _nested(attrgetter(path)(self)) for key, path in paths if _is_set(self, path)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take what `state_dict` gave. Keys that a subclass added are left to it."""
        for key, path in self._state_paths().items():
            if key in state:
                holder, name = holder_of(self, path)
                setattr(holder, name, _loaded(getattr(holder, name, None), state[key]))

    def _running_state(self) -> list[str]:
        """The attributes in the state. One that an override adds is its own key."""
        return list(self._declared_state().values())

    def _state_paths(self) -> dict[str, str]:
        declared = self._declared_state()
        keys = {key: f"own {key}" for key in declared}  # If an added attribute has a key's name.
        keys |= {path: key for key, path in declared.items()}
        return {keys.get(path, path): path for path in self._running_state()}

    def _declared_state(self) -> dict[str, str]:
        tables = (vars(base).get("_STATE", {}) for base in reversed(type(self).__mro__))
        return {key: path for table in tables for key, path in table.items()}


class Part(Stateful):
    """Some attributes of an object of another package."""

    def __init__(self, owner: Any, keys: dict[str, str]) -> None:
        self.owner, self._keys = owner, keys

    def _declared_state(self) -> dict[str, str]:
        return {key: f"owner.{path}" for key, path in self._keys.items()}


def load_state(target: Any, state: Mapping[str, Any]) -> Any:
    """`target.load_state_dict`, with a notice for what that dropped. Returns `target`."""
    target.load_state_dict(state)
    if isinstance(target, Stateful):
        for key in sorted(state.keys() - target.state_dict().keys()):
            report_unused(target, key)
    return target


def report_unused(target: Any, name: str) -> None:
    notify(f"This version of {type(target).__name__} has no use for its saved {name}.")


def holder_of(root: Any, path: str) -> tuple[Any, str]:
    """The object that has the last attribute of a dotted path, and that attribute's name."""
    steps, _, name = path.rpartition(".")
    return attrgetter(steps)(root) if steps else root, name


def _is_set(root: Any, path: str) -> bool:
    """False too for a property that is only worked out from the rest."""
    holder, name = holder_of(root, path)
    return hasattr(holder, name) and bool(getattr(getattr(type(holder), name, None), "fset", True))


def _holds_stateful(value: Any) -> bool:
    return isinstance(value, dict) and any(isinstance(part, Stateful) for part in value.values())


def _nested(value: Any) -> Any:
    if _holds_stateful(value):
        return {key: _nested(part) for key, part in value.items()}
    return value.state_dict() if isinstance(value, Stateful) else value


def _loaded(present: Any, state: Any) -> Any:
    if _holds_stateful(present):
        return {key: _loaded(present.get(key), part) for key, part in state.items()}
    return load_state(present, state) if isinstance(present, Stateful) else state
