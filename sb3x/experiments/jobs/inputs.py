"""Finds the user's files that a run reads, without running any of them."""

import ast
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from sb3x import objects
from sb3x.config.run_config import RunConfig
from sb3x.errors import InputError, unreadable

CFG_VALUE = re.compile(r"^([^#=\n]*=[ \t]*)(.*\S)", re.MULTILINE)
_MODULE = re.compile(r"\w+(\.\w+)*")
_OPENS_TO_WRITE = re.compile(r"\bopen\((.*, )?(mode=)?'[wax][bt+]*'")
_TABLE_FOLDERS = ("prices", "features")


def find_inputs(config: RunConfig, named: Iterable[Path] = ()) -> tuple[Path, ...]:
    """`named` are files and folders that are wanted whatever the config says."""
    search = _Search()
    for path in named:
        search.add_tree(path)
    for name in _TABLE_FOLDERS:
        if isinstance(text := config.env_kwargs.get(name), str) and os.path.isdir(text):  # noqa: PTH112
            search.add_folder(absolute(text))
    for run in filter(None, (config.init_from, *filter(os.path.isdir, config.opponent))):
        search.add_folder(absolute(run))
    for text in _texts(
        config.model_dump(exclude={"device", *(() if ":" in config.algo else ["algo"])})
    ):
        search.add_named(text, Path.cwd())
    return tuple(sorted(search.found))


def digest(path: Path) -> str | None:
    """Of a file's bytes, or of the names of a folder's files. None if it cannot be read."""
    try:
        if path.is_dir():
            names = [each.name for each in _files_in(path)]
            return hashlib.sha256(repr(names).encode()).hexdigest()
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def absolute(text: str | Path, folder: Path | None = None) -> Path:
    """Links are kept, so that a copy is found by the same relative path."""
    expanded = os.path.expanduser(text)  # noqa: PTH111  Unlike Path's, it takes any text.
    return Path(os.path.normpath((folder or Path.cwd()) / expanded))


class _Search:
    def __init__(self) -> None:
        self.found: set[Path] = set()
        self._import_roots = [Path.cwd()]

    def add_tree(self, given: Path) -> None:
        if not (path := absolute(given)).exists():
            raise InputError(f"--files: {given} does not exist.")
        self._add_file(path)
        for folder, children, _ in os.walk(path):
            children[:] = [name for name in children if not name.startswith((".", "__pycache__"))]
            self.add_folder(Path(folder))

    def add_folder(self, folder: Path) -> None:
        self.found |= {folder, *_files_in(folder)}

    def add_named(self, text: str, folder: Path) -> None:
        """Whatever the text names: a file, `file.py:name` or `module:name`."""
        where = text.rpartition(":")[0]
        if objects.REFERENCE.fullmatch(text):
            for file in objects.source_files(text):
                self._add_file(Path(file))
        elif where.endswith(".py"):
            code = absolute(where, folder)
            self._import_roots.append(code.parent)
            self._add_file(code)
        elif _MODULE.fullmatch(where):
            self._add_module(where, self._import_roots)
        self._add_file(absolute(text, folder))

    def _add_module(self, name: str, roots: Iterable[Path]) -> None:
        """Only from the user's own folders: what is installed here must be installed there."""
        parts = name.split(".")
        if parts[0] == "sb3x":
            return
        for root in list(roots):
            for count in range(1, len(parts) + 1):
                stem = root.joinpath(*parts[:count])
                self._add_file(stem / "__init__.py")
                self._add_file(Path(f"{stem}.py"))

    def _add_file(self, path: Path) -> None:
        if path in self.found or not os.path.isfile(path):  # noqa: PTH113
            return
        self.found.add(path)
        try:
            if path.suffix == ".py":
                self._follow_code(path)
            elif path.suffix.lower() == ".cfg":
                self._follow_scenario(path)
        except OSError as error:
            raise unreadable(path, error) from error

    def _follow_code(self, path: Path) -> None:
        try:
            tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError):
            return  # If it is imported, that will say where.
        for node in _nodes_that_read(tree):
            match node:
                case ast.Import(names=names):
                    for alias in names:
                        self._add_module(alias.name, self._import_roots)
                case ast.ImportFrom(module=module, names=names, level=level):
                    roots = path.parents[level - 1 : level] if level else self._import_roots
                    for alias in names:
                        self._add_module(".".join(filter(None, (module, alias.name))), roots)
                # Code would not find the copy of a file that it names by an absolute path.
                case ast.Constant(value=str(text)) if not text.startswith(("/", "~")):
                    self.add_named(text, path.parent)
                    self.add_named(text, Path.cwd())

    def _follow_scenario(self, path: Path) -> None:
        for _, value in CFG_VALUE.findall(os.fsdecode(path.read_bytes())):
            self._add_file(absolute(value, path.parent))
            self._add_file(absolute(f"{value}.wad", path.parent))
            for word in value.split():  # As in `game_args = -file more.wad`.
                self._add_file(absolute(word))


def _nodes_that_read(node: ast.AST) -> Iterator[ast.AST]:
    """All but those in a call such as `open("log.txt", "a")`, whose file is no input."""
    if not (isinstance(node, ast.Call) and _OPENS_TO_WRITE.search(ast.unparse(node))):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _nodes_that_read(child)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from (key for key in value if isinstance(key, str) and ":" in key)
        yield from _texts(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)


def _files_in(folder: Path) -> list[Path]:
    return sorted(each for each in folder.iterdir() if each.is_file() and each.name[0] != ".")
