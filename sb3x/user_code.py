"""References to code: `module:name`, `file.py:name`, or one of `sb3x.objects`."""

import importlib.util
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym

from sb3x import objects
from sb3x.errors import InputError, unknown
from sb3x.extras import install_advice
from sb3x.files import is_installed

REFERENCE = re.compile(rf"{objects.REFERENCE.pattern}|([\w.]+|.+\.py):\w+")


def find_callable(reference: str) -> Any:
    if objects.REFERENCE.fullmatch(reference):
        return objects.load(reference)
    where, _, name = reference.rpartition(":")
    module = import_code(where)
    target = getattr(module, name, None)
    if callable(target) or hasattr(target, "init_callback"):  # A callback may be made already.
        return target
    known = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
    raise unknown(f"callable in {where}", name, known)


def reference_to(code: Any) -> str:
    """By its path if it is installed, and else as an object."""
    module, name = sys.modules.get(getattr(code, "__module__", "")), getattr(code, "__name__", "")
    is_named = getattr(module, name, None) is code and code.__module__ != "__main__"
    if is_named and is_installed(getattr(module, "__file__", None) or ""):
        return f"{code.__module__}:{name}"
    return objects.register(code)


def short_name(reference: str) -> str:
    """For a folder's name."""
    return re.sub(r"[^\w.-]+", "-", reference.rpartition(":")[2])[:60]


def pinned(reference: str) -> str:
    """The same code, named so that it is found from any working directory where that can be."""
    path, _, name = reference.rpartition(":")
    is_file = path.endswith(".py") and Path(path).expanduser().is_file()
    return f"{Path(path).expanduser().resolve()}:{name}" if is_file else reference


@contextmanager
def blamed_on(reference: str) -> Iterator[None]:
    """Report a failure in the user's code as bad input, with the line that raised it."""
    try:
        yield
    except InputError:
        raise
    except gym.error.DependencyNotInstalled as error:
        raise InputError(f"{reference} needs a package that is missing: {error}") from error
    except Exception as error:
        raise InputError(f"Cannot start {reference}: {describe_error(error)}") from error


def describe_error(error: Exception) -> str:
    """With the line that raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = next(frame for frame in reversed(frames) if not frame.filename.startswith("<"))
    is_about_code = not isinstance(error, ModuleNotFoundError | SyntaxError)
    place = f" ({frame.filename}, line {frame.lineno})" if is_about_code else ""
    return f"{type(error).__name__}: {error}{place}"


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
