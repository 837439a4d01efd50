"""A vector env's `info`, which holds arrays, as SB3's dict for each env."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any

Info = dict[str, Any]


class LazyInfos(Sequence[Any]):
    """A dict is built when it is first read, which for most envs in most steps is never."""

    def __init__(self, batched: Mapping[str, Any], n_envs: int) -> None:
        self._batched, self._envs = batched, range(n_envs)
        self.built: dict[int, Info] = {}

    def __len__(self) -> int:
        return len(self._envs)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(env := self._envs[index], range):
            return [self[each] for each in env]
        if env not in self.built:
            self.built[env] = {**info_of(self._batched, env), "TimeLimit.truncated": False}
        return self.built[env]

    def __setitem__(self, index: int, info: Info) -> None:
        self.built[self._envs[index]] = info

    def copy(self) -> list[Info]:
        return self[:]


def notable(infos: Sequence[Info]) -> Iterable[tuple[int, Info]]:
    """By env, at least the infos of all the episodes that have ended."""
    return sorted(infos.built.items()) if isinstance(infos, LazyInfos) else enumerate(infos)


def info_of(batched: Mapping[str, Any], env: int) -> Info:
    """`_key` says which envs have `key`. What is no array holds for them all."""
    info = {}
    for key, values in batched.items():
        is_marker = str(key).startswith("_") and key[1:] in batched
        if is_marker or not (f"_{key}" not in batched or batched[f"_{key}"][env]):
            continue
        if isinstance(values, Mapping):
            info[key] = info_of(values, env)
        else:
            has_rows = isinstance(values, list) or bool(getattr(values, "shape", None))
            info[key] = deepcopy(values[env]) if has_rows else values
    return info
