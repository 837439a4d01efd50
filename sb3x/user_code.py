"""Imports what a user names as `module:name` or `file.py:name`."""

import importlib.util
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from sb3x.errors import InputError, unknown
from sb3x.extras import install_advice


def find_callable(reference: str) -> Callable[..., Any]:
    where, _, name = reference.rpartition(":")
    module = import_code(where)
    if callable(target := getattr(module, name, None)):
        return target
    known = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
    raise unknown(f"callable in {where}", name, known)


def pinned(reference: str) -> str:
    """The same code, named so that it is found from any working directory where that can be."""
    path, _, name = reference.rpartition(":")
    return f"{Path(path).expanduser().resolve()}:{name}" if path.endswith(".py") else reference


def import_code(where: str) -> ModuleType:
    if where.endswith(".py"):
        return _import_file(Path(where).expanduser())
    _search_also(Path.cwd())  # As `python -m` does, and an installed command does not.
    with install_advice(where, where):
        return import_module(where)


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"The file {path} does not exist.")
    path = path.resolve()
    _search_also(path.parent)  # For the modules beside it.
    # A prefix, so that a file called `random.py` does not displace the real module.
    name = f"_sb3x_env_{path.stem}"
    if getattr(sys.modules.get(name), "__file__", None) != str(path):
        spec: Any = importlib.util.spec_from_file_location(name, path)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _search_also(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
