"""The layout of a run folder."""

import itertools
import json
import os
import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from sb3x.config import yaml_text
from sb3x.config.run_config import RunConfig, check_config
from sb3x.errors import InputError, notify, unknown
from sb3x.files import is_scratch, sole_writer, written_aside
from sb3x.user_code import pinned

ModelChoice = Literal["best", "last"]

# In the config, which is there from a run's first moment. As a comment, it binds no other run.
_PRICES = "# The price data that this run resumes on: "


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.config = self.path / "config.yaml"
        self.last_model = self.path / "model.zip"
        self.best_model = self.path / "best_model.zip"
        self.checkpoints = self.path / "checkpoints"
        self.progress = self.path / "progress.csv"
        self.report = self.path / "report.html"
        self.result = self.path / "result.json"
        self.changes = self.path / "changes.json"
        self.backtest = self.path / "backtest"

    @classmethod
    def create(cls, path: Path | None, config: RunConfig, prices: str | None = None) -> Self:
        """Claim an empty or new folder; by default, a new one under `runs/`."""
        try:
            folder = cls(path or _new_default_folder(config))
            folder.path.mkdir(parents=True, exist_ok=True)
            with sole_writer(folder.path):  # Of two runs started at once, only one gets it.
                folder.require_unused()
                folder.write_config(config, prices)
        except OSError as error:
            name = error.filename or path
            raise InputError(f"Cannot create {name}: {error.strerror}.") from error
        return folder

    def require_unused(self) -> None:
        is_empty = self.path.is_dir() and all(map(is_scratch, self.path.iterdir()))
        if self.path.exists() and not is_empty:
            other_way = f", or go on with --resume {self.path}" if self.config.exists() else ""
            raise InputError(
                f"{self.path} already exists and is not an empty folder. A run never overwrites "
                f"anything: choose another --run-dir{other_way}."
            )

    def read_config(self) -> RunConfig:
        if not self.config.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no {self.config.name}.")
        return check_config(yaml_text.read_mapping(self.config))

    def write_config(self, config: RunConfig, prices: str | None) -> None:
        """`prices` is a digest of a portfolio's data."""
        with written_aside(self.config) as draft:
            note = f"{_PRICES}{prices}\n" if prices else ""
            draft.write_text(config.to_yaml() + note, encoding="utf-8")

    def read_prices_digest(self) -> str | None:
        match = re.search(rf"^{_PRICES}(\w+)".encode(), self.config.read_bytes(), re.MULTILINE)
        return match[1].decode() if match else None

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
        return self.checkpoints / str(steps)

    def read_result(self) -> dict[str, Any]:
        """Empty for a checkpoint, and for a run that did not finish."""
        return _read_json(self.result, dict)

    def read_changes(self) -> list[dict[str, Any]]:
        """What was changed on resuming, oldest first."""
        return _read_json(self.changes, list)

    def record_changes(self, steps: int, changes: Mapping[str, tuple[Any, Any]]) -> None:
        rows = [
            {"timesteps": steps, "setting": name, "before": before, "after": after}
            for name, (before, after) in changes.items()
        ]
        if rows:
            text = json.dumps([*self.read_changes(), *rows], indent=2, default=str)
            with written_aside(self.changes) as draft:
                draft.write_text(text + "\n", encoding="utf-8")

    def write_result(self, result: Mapping[str, Any]) -> None:
        with written_aside(self.result) as draft:
            draft.write_text(json.dumps(result, indent=2) + "\n", encoding="utf-8")


def _read_json(path: Path, kind: type) -> Any:
    try:
        return kind(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return kind()
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def with_absolute_paths(config: RunConfig) -> RunConfig:
    """So that the run can be evaluated from any working directory."""
    env_kwargs = dict(config.env_kwargs)
    for name in ("prices", "features", "scenario"):
        path = env_kwargs.get(name)
        if name == "scenario" and not str(path).lower().endswith(".cfg"):
            continue  # A name, which a folder here may share by chance.
        if isinstance(path, str) and Path(path).expanduser().exists():
            env_kwargs[name] = str(Path(path).expanduser().resolve())
    if isinstance(scorer := env_kwargs.get("scorer"), str):
        env_kwargs["scorer"] = pinned(scorer)
    return config.model_copy(update={"env": pinned(config.env), "env_kwargs": env_kwargs})


def env_slug(config: RunConfig) -> str:
    """The env, as part of a folder's name."""
    return re.sub(r"[^\w.-]+", "-", config.env.rpartition(":")[2])[:60]


def numbered(parent: Path, stem: str) -> Path:
    """The first of `stem` and 1, 2, ... that `parent` does not hold yet."""
    paths = (parent / f"{stem}{number}" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _new_default_folder(config: RunConfig) -> Path:
    stem = f"{config.algo}_{env_slug(config)}_{datetime.now():%Y%m%d-%H%M%S}"
    Path("runs").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = Path("runs", stem if attempt == 1 else f"{stem}_{attempt}")
        try:
            path.mkdir()
        except FileExistsError:
            continue
        break
    return path
