"""Takes a job's input files to a worker that may share no disk with the caller."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from sb3x import objects
from sb3x.config.run_config import RunConfig, check_config
from sb3x.errors import InputError
from sb3x.experiments.jobs.inputs import CFG_VALUE, absolute, digest

MOST_BYTES = 2**28
"""More would strain the scheduler, through which every job's bundle passes."""


@dataclass(frozen=True)
class Bundle:
    is_local: bool
    cwd: Path
    home: Path
    digests: dict[str, str | None]
    contents: dict[Path, bytes] | None
    """None if the worker must have the files itself."""
    pickles: dict[str, bytes]
    """Of the Python objects that the config names."""

    @classmethod
    def pack(cls, inputs: Sequence[Path], is_local: bool, config: str = "") -> Self:
        files = [path for path in inputs if path.is_file()]
        is_sent = not is_local and sum(path.stat().st_size for path in files) <= MOST_BYTES
        contents = {path: path.read_bytes() for path in files} if is_sent else None
        digests = {str(path): digest(path) for path in inputs}
        return cls(is_local, Path.cwd(), Path.home(), digests, contents, objects.pickles_in(config))

    def unpack(self, config: RunConfig, root: Path) -> tuple[RunConfig, Path]:
        """The config to train by here, and its working directory.

        Where the caller's files are not to be had, copies go under `root` in the same layout.
        """
        objects.adopt(self.pickles)
        if self.is_local:
            return config, self.cwd
        missing = [path for path, known in self.digests.items() if digest(Path(path)) != known]
        if not missing and os.access(self.cwd, os.X_OK):
            return config, self.cwd
        if missing and self.contents is None:
            raise InputError(
                f"The worker lacks {missing[0]} as it was when the job was sent. Inputs of over "
                f"{MOST_BYTES >> 20} MiB in all must be on every worker, at the same paths."
            )
        cwd = _under(root, self.cwd)
        cwd.mkdir(parents=True)
        if self.contents is None:
            return config, cwd
        for path, content in self.contents.items():
            if path.suffix.lower() == ".cfg":
                content = self._moved_scenario(content, root)
            _under(root, path).parent.mkdir(parents=True, exist_ok=True)
            _under(root, path).write_bytes(content)
        return check_config(self._moved(config.model_dump(), root), is_resolved=True), cwd

    def _moved(self, value: Any, root: Path) -> Any:
        """With each absolute path of an input led to its copy. Relative ones need no change."""
        if isinstance(value, Mapping):
            return {self._moved(key, root): self._moved(item, root) for key, item in value.items()}
        if isinstance(value, list):
            return [self._moved(item, root) for item in value]
        if not isinstance(value, str) or not value.startswith(("/", "~/")):
            return value
        text = f"{self.home}{value[1:]}" if value[0] == "~" else value
        spellings = (text, f"{text}.wad", text.rpartition(":")[0])
        is_input = any(str(absolute(each, self.cwd)) in self.digests for each in spellings)
        return f"{root}{text}" if is_input else value

    def _moved_scenario(self, content: bytes, root: Path) -> bytes:
        def move(line: re.Match[str]) -> str:
            words = self._moved(line[2], root).split(" ")
            return line[1] + " ".join(self._moved(words, root))

        return os.fsencode(CFG_VALUE.sub(move, os.fsdecode(content)))


def _under(root: Path, path: Path) -> Path:
    return root / path.relative_to(path.anchor)
