"""Whether a run's env is a turn-based game, which has presets of its own."""

import re
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from sb3x import objects
from sb3x.envs.team.parallel_api import is_turn_based
from sb3x.user_code import find_callable

_CLASSIC = re.compile(r"pettingzoo\.classic\.(\w+).*:(raw_)?env")


def preset_name(values: Mapping[str, Any]) -> str:
    """What the presets know the env by: its id, or `Game/` and the name of a game."""
    reference = values["env"]
    if classic := _CLASSIC.fullmatch(reference):
        return f"Game/{classic[1]}"
    name = reference.rpartition(":")[2]
    is_said = values.get("opponent") or values.get("self_play") is not None
    return f"Game/{name}" if is_said or _makes_game(reference, values.get("env_kwargs")) else name


def _makes_game(reference: str, env_kwargs: Any) -> bool:
    """A dry run needs no env, so only code that has to do with PettingZoo is run to find out."""
    with suppress(Exception), redirect_stdout(sys.stderr):  # A run reports such a failure.
        if _uses_pettingzoo(reference):
            target = find_callable(reference)
            if isinstance(target, type):
                return is_turn_based(target)
            env = target(**objects.loaded(env_kwargs or {}))
            env.close()
            return is_turn_based(env) or "is_turn_based" in env.metadata
    return False


def _uses_pettingzoo(reference: str) -> bool:
    if objects.REFERENCE.fullmatch(reference):
        files, texts = objects.source_files(reference), [*objects.pickles_in(reference).values()]
    elif not (where := reference.rpartition(":")[0]):
        return False
    elif where.endswith(".py"):
        files, texts = [where], []
    else:  # By its path, since even a search for a module imports its packages.
        files, texts = [str(Path(root, *where.split("."))) + ".py" for root in ("", *sys.path)], []
    paths = (Path(file).expanduser() for file in files)
    texts += [path.read_bytes() for path in paths if path.is_file()]
    return any(b"pettingzoo" in text for text in texts)
