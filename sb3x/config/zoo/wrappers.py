"""RL Zoo's `env_wrapper` and `frame_stack`, as a run config's `wrappers`."""

import re
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium as gym

from sb3x.config.run_config import Call
from sb3x.config.translation import Note
from sb3x.errors import InputError

_DOTTED = re.compile(r"(\w+(?:\.\w+)*)[.:](\w+)")
_ATARI = "stable_baselines3.common.atari_wrappers:AtariWrapper"
_ATARI_OPTIONS = {"noop_max", "terminal_on_life_loss", "clip_reward"}
_FRAME_SKIP = "rl_zoo3.wrappers:FrameSkip"
_RESIZE = "rl_zoo3.wrappers:YAMLCompatResizeObservation"
_GREY = ("gymnasium.wrappers:GrayscaleObservation", {"keep_dim": True})

_Step = tuple[str, dict[str, Any]]


def import_path(dotted: str) -> str:
    """`module.Class` as `module:Class`. Anything else is left as it is."""
    match = _DOTTED.fullmatch(dotted)
    return f"{match[1]}:{match[2]}" if match else dotted


def translate_wrappers(
    entries: Any, frame_stack: int | None, env_package: str | None, notes: list[Note]
) -> list[Call]:
    """`env_package` need not be installed, since a dry run does without the env."""
    listed = entries if isinstance(entries, list) else [] if entries is None else [entries]
    steps = _with_stand_ins([*map(_step, listed)], frame_stack, notes)
    for name, _ in steps:
        package = re.split("[.:]", name)[0]
        if package != env_package and not _is_installed(package):
            raise InputError(f"The wrapper {name} needs {package}, which is not installed.")
    return [{name: kwargs} if kwargs else name for name, kwargs in steps]


def _step(entry: Any) -> _Step:
    is_pair = isinstance(entry, dict) and len(entry) == 1
    name, kwargs = next(iter(entry.items())) if is_pair else (entry, None)
    match = _DOTTED.fullmatch(name) if isinstance(name, str) else None
    if not (match and isinstance(kwargs, dict | None)):
        raise InputError(
            f"Bad env_wrapper {entry!r}: it should be module.Class, alone or as the one key above "
            "its arguments."
        )
    module, class_name = match.groups()
    # Gymnasium has moved its wrappers between modules, but always exports them from this one.
    if re.match(r"gym(nasium)?\.wrappers\b", module) and class_name in gym.wrappers.__all__:
        module = "gymnasium.wrappers"
    return f"{module}:{class_name}", kwargs or {}


def _with_stand_ins(steps: list[_Step], frame_stack: int | None, notes: list[Note]) -> list[_Step]:
    """sb3x's own wrappers spare the user rl-zoo3, and let replay store each frame once."""
    result: list[_Step] = []
    for index, (name, kwargs) in enumerate(steps):
        rest = steps[index + 1 :]
        # Two of them put the channels first, which a wrapper further out might not expect.
        if name == _ATARI and not rest and kwargs.keys() <= _ATARI_OPTIONS:
            notes.append(
                Note(
                    "differs: AtariFrames stands in for AtariWrapper and frame_stack. It does not "
                    "skip frames again in a game that already does, as ALE/*-v5 do."
                )
            )
            options = {**kwargs, "frame_stack": frame_stack or 1}
            return [*result, ("sb3x.wrappers:AtariFrames", options)]
        if name == _RESIZE and rest in ([], [_GREY]) and kwargs.keys() == {"shape"}:
            notes.append(Note("converted: PreprocessFrame does the resizing and greying.", True))
            options = {"size": kwargs["shape"], "grayscale": bool(rest)}
            result.append(("sb3x.wrappers:PreprocessFrame", options))
            break
        if name == _FRAME_SKIP and kwargs.keys() <= {"skip"}:
            notes.append(Note("converted: sb3x's FrameSkip stands in for RL Zoo's.", True))
            result.append(("sb3x.wrappers:FrameSkip", {"frame_skip": kwargs.get("skip", 4)}))
        else:
            result.append((name, kwargs))
    if frame_stack:
        notes.append(
            Note(
                "differs: frame_stack fills a new episode's stack with its first frame, not zeros."
            )
        )
        result.append(("sb3x.wrappers:FrameStack", {"frame_stack": frame_stack}))
    return result


def _is_installed(package: str) -> bool:
    """Without importing it. A run looks in the working directory too."""
    is_local = PathFinder.find_spec(package, [str(Path.cwd())])
    return bool(is_local or package in sys.modules or find_spec(package))
