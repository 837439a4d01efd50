"""What a run's envs were made from, so that a resumed run does not put old ones over a change.

The code is the user's modules, as they were when training began. The data are the attributes of a
fresh env after its first, seeded reset, wherever they came from.
"""

import importlib
import sys
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import gymnasium as gym
import joblib
from stable_baselines3.common.vec_env import VecEnv

from sb3x.files import is_installed
from sb3x.wrappers.stack import is_bookkeeper, layers


class Origin:
    """Make one right after the first reset. `remake` gives another env like the first then."""

    def __init__(self, venv: VecEnv, remake: Callable[[], VecEnv]) -> None:
        self._remake = remake
        self.data = _digests(venv)
        self._checksums = {name: _checksum(name) for name in _users_modules()}

    def code(self, modules: Iterable[str]) -> dict[str, int]:
        """Checksums of these modules and of the user's, each as it was when first seen."""
        for name in {*modules, *_users_modules()} - self._checksums.keys():
            self._checksums[name] = _checksum(name)
        return {name: crc for name, crc in sorted(self._checksums.items()) if crc}

    def change_since(self, state: dict[str, Any]) -> str | None:
        """In words. `state` has the `code` and `data` of an earlier one."""
        for name, checksum in state["code"].items():
            if name.startswith("sb3x."):  # Every version keeps their attributes and dynamics.
                continue
            if name in state.get("classes_from", state["code"]):
                importlib.import_module(name)
            if name in sys.modules and _checksum(name) != checksum:
                return f"the code of {name.removeprefix('_sb3x_env_')} has changed"
        before = state.get("data", self.data)
        suspects = [name for name in self.data if before.get(name) != self.data[name]]
        if suspects:
            # What differs between two fresh envs, such as a time or an unseeded draw, is no change.
            with closing(self._remake()) as twin:
                again = _digests(twin)
            if changed := [name for name in suspects if again.get(name) == self.data[name]]:
                return f"the data in {', '.join(changed)} have changed"
        return None


def _digests(venv: VecEnv) -> dict[str, str]:
    digests = {}
    for env in getattr(venv.unwrapped, "envs", ())[:1]:
        for layer in layers(env):
            kind = type(layer)
            if is_bookkeeper(layer) or kind.__module__.startswith("sb3x."):
                continue
            for name, value in vars(layer).items():
                if not (
                    callable(value) or isinstance(value, gym.Env | gym.envs.registration.EnvSpec)
                ):
                    with suppress(Exception):  # What cannot be pickled is not put back either.
                        digests[f"{kind.__name__}.{name}"] = joblib.hash(value)
    return digests


def _users_modules() -> list[str]:
    files = {
        name: getattr(module, "__dict__", {}).get("__file__")
        for name, module in list(sys.modules.items())
    }
    return [
        name
        for name, file in files.items()
        if isinstance(file, str) and not is_installed(file)
        if name.partition(".")[0] not in ("__main__", "__mp_main__")
    ]


def _checksum(module: str) -> int | None:
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return zlib.crc32(file.read_bytes()) if file.suffix == ".py" and file.is_file() else None
