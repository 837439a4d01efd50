"""Python objects in a config, such as a notebook's env class, a DataFrame or a schedule.

A config is text, so it names each as `object:NAME-HASH`, and the folder `objects` beside it holds
their pickles. The process that gave an object goes on using that very one.
"""

import copy
import hashlib
import inspect
import io
import pickle
import re
import sys
import uuid
from collections.abc import Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from sb3x.errors import InputError
from sb3x.files import is_installed, written_aside

FOLDER = "objects"
REFERENCE = re.compile(r"object:\w+-[0-9a-f]{10}")
_CLASS_ID = re.compile(r"[0-9a-f]{32}")
RUN_ATTRIBUTES = ("model", "locals", "globals", "parent")
"""What training gives an SB3 callback."""

_alive: dict[str, Any] = {}
_pickles: dict[str, bytes | Path] = {}
_failures: dict[str, str] = {}


def register(value: Any) -> str:
    """The reference to `value`. One that cannot be pickled holds in this process alone."""
    name = re.sub(r"\W", "", getattr(value, "__name__", type(value).__name__))
    if type(value).__module__.startswith(("numpy", "pandas")):
        value = copy.deepcopy(value)  # A later cell may change it in place.
    try:
        hasher = _Hasher(value)
    except Exception as error:
        reference = f"object:{name}-{uuid.uuid4().hex[:10]}"
        _failures[reference] = str(error).rstrip(".")
    else:
        reference = f"object:{name}-{hashlib.sha256(hasher.pickled).hexdigest()[:10]}"
        _pickles[reference] = pickle.dumps((hasher.modules, _Pickler(value).pickled))
    _alive[reference] = value
    return reference


def load(reference: str) -> Any:
    if reference not in _alive:
        modules, pickled = pickle.loads(_bytes_of(reference))
        for name, file in modules.items():
            depth = name.count(".") + file.endswith("__init__.py")
            if (root := str(Path(file).parents[depth])) not in sys.path:
                sys.path.append(root)
        try:
            _alive[reference] = pickle.loads(pickled)
        except Exception as error:
            raise InputError(f"Cannot load {reference}: {error}.") from error
    return _alive[reference]


def loaded(value: Any) -> Any:
    """A part of a config, with its objects in place of their references."""
    if isinstance(value, Mapping):
        return {key: loaded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [loaded(item) for item in value]
    return load(value) if isinstance(value, str) and REFERENCE.fullmatch(value) else value


def plain_name(text: str) -> str:
    """With each object by its name alone, for a reader."""
    return REFERENCE.sub(lambda match: match[0].partition(":")[2].partition("-")[0], text)


def failures_in(text: str) -> dict[str, str]:
    """The objects that `text` names and that could not be pickled, each with the reason."""
    return {each: _failures[each] for each in REFERENCE.findall(text) if each in _failures}


def pickles_in(text: str) -> dict[str, bytes]:
    return {each: _bytes_of(each) for each in REFERENCE.findall(text) if each in _pickles}


def source_files(reference: str) -> list[str]:
    """The user's modules that the object's pickle imports."""
    return list(pickle.loads(_bytes_of(reference))[0].values())


def adopt(pickles: Mapping[str, bytes]) -> None:
    """Take another process's `pickles_in`."""
    _pickles.update(pickles)


def save_beside(config: Path, text: str) -> None:
    for reference, pickled in pickles_in(text).items():
        if not (path := config.parent / FOLDER / f"{reference.partition(':')[2]}.pkl").exists():
            with written_aside(path) as draft:
                draft.write_bytes(pickled)


def find_beside(config: Path) -> None:
    """Note where they are. None is unpickled, and so no code runs, until it is needed."""
    for path in (config.parent / FOLDER).glob("*.pkl"):
        if not isinstance(_pickles.get(reference := f"object:{path.stem}"), bytes):
            _pickles[reference] = path.resolve()


def _bytes_of(reference: str) -> bytes:
    stored = _pickles.get(reference)
    if isinstance(stored, Path) and stored.is_file():
        return stored.read_bytes()
    if isinstance(stored, bytes):
        return stored
    raise InputError(
        f"{reference} is not in the folder {FOLDER} beside the config: it could not be pickled "
        "when the run began, or was left behind. Give it again."
    )


class _Pickler(cloudpickle.Pickler):
    def __init__(self, value: Any) -> None:
        super().__init__(file := io.BytesIO())
        self.dump(value)
        self.pickled = file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if hasattr(type(value), "init_callback"):  # It may still hold the model of an earlier run.
            blank: dict[str, Any] = {"locals": {}, "globals": {}, "parent": None}
            state = {name: each for name, each in vars(value).items() if name != "model"}
            return object.__new__, (type(value),), state | blank
        return super().reducer_override(value)


class _Hasher(_Pickler):
    """Leaves out what differs between two processes that ran the same cell."""

    def __init__(self, value: Any) -> None:
        self.modules: dict[str, str] = {}
        super().__init__(value)

    def persistent_id(self, value: Any) -> str | None:
        """A set's order changes with the process."""
        return str(sorted(map(repr, value))) if type(value) in (set, frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType | ModuleType):
            module: Any = inspect.getmodule(value)
            file = getattr(module, "__file__", None)
            if file and not is_installed(file) and module.__name__ != "__main__":
                self.modules[module.__name__] = file
        if isinstance(value, CodeType):
            return tuple, ((value.co_code, value.co_consts, value.co_names),)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented:
            arguments = (each for each in reduced[1] if not _CLASS_ID.fullmatch(str(each)))
            return reduced[0], tuple(arguments), *reduced[2:]
        return reduced
