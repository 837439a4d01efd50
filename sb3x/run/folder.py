"""The layout of a run folder."""

import itertools
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from sb3x.config import yaml_text
from sb3x.config.run_config import RunConfig, check_config
from sb3x.errors import InputError, notify, unknown

ModelChoice = Literal["best", "last"]


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.config = self.path / "config.yaml"
        self.last_model = self.path / "model.zip"
        self.best_model = self.path / "best_model.zip"
        self.progress = self.path / "progress.csv"
        self.report = self.path / "report.html"
        self.result = self.path / "result.json"
        self.backtest = self.path / "backtest"

    @classmethod
    def create(cls, path: Path | None, config: RunConfig) -> Self:
        """Claim an empty or new folder; by default, a new one under `runs/`."""
        try:
            folder = cls(path or _new_default_folder(config))
            folder.require_unused()
            folder.path.mkdir(parents=True, exist_ok=True)
            # Exclusive, so that of two runs started at once only one gets the folder.
            with folder.config.open("x", encoding="utf-8") as file:
                file.write(config.to_yaml())
        except OSError as error:
            raise InputError(f"Cannot create {error.filename}: {error.strerror}.") from error
        return folder

    def require_unused(self) -> None:
        if self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            raise InputError(
                f"{self.path} already exists and is not an empty folder. A run never overwrites "
                "anything: choose another --run-dir."
            )

    def read_config(self) -> RunConfig:
        if not self.config.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no {self.config.name}.")
        return check_config(yaml_text.read_mapping(self.config))

    def model(self, choice: ModelChoice) -> Path:
        files = {"best": self.best_model, "last": self.last_model}
        if choice not in files:
            raise unknown("model", choice, files)
        if files[choice].is_file():
            return files[choice]
        if choice == "best" and self.last_model.is_file():
            notify(f"{self.path} has no {self.best_model.name}; using {self.last_model.name}.")
            return self.last_model
        raise InputError(f"{self.path} has no {files[choice].name}.")

    def checkpoint(self, steps: int) -> Path:
        return self.path / "checkpoints" / str(steps)

    def read_result(self) -> dict[str, Any]:
        """Empty for a checkpoint, and for a run that did not finish."""
        try:
            return dict(json.loads(self.result.read_bytes()))
        except FileNotFoundError:
            return {}
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"Cannot read {self.result}: {error}.") from error

    def write_result(self, result: Mapping[str, Any]) -> None:
        with written_aside(self.result) as draft:
            draft.write_text(json.dumps(result, indent=2) + "\n", encoding="utf-8")


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".partial-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _new_default_folder(config: RunConfig) -> Path:
    env = re.sub(r"[^\w.-]+", "-", config.env.rpartition(":")[2])
    stem = f"{config.algo}_{env}_{datetime.now():%Y%m%d-%H%M%S}"
    Path("runs").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = Path("runs", stem if attempt == 1 else f"{stem}_{attempt}")
        try:
            path.mkdir()
        except FileExistsError:
            continue
        break
    return path
