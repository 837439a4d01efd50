"""The layout of a run folder."""

import io
import itertools
import json
import os
import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from sb3x.config.run_config import FILE_NAME, RunConfig
from sb3x.errors import InputError, notify, unknown
from sb3x.files import is_scratch, sole_writer, written_aside

if TYPE_CHECKING:
    import pandas as pd

ModelChoice = Literal["best", "last"]

# In the config, which is there from a run's first moment. As a comment, it binds no other run.
_DIGEST = " data that this run resumes on: "


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.config = self.path / FILE_NAME
        self.last_model = self.path / "model.zip"
        self.best_model = self.path / "best_model.zip"
        self.checkpoints = self.path / "checkpoints"
        self.progress = self.path / "progress.csv"
        self.report = self.path / "report.html"
        self.result = self.path / "result.json"
        self.changes = self.path / "changes.json"
        self.backtest = self.path / "backtest"

    @classmethod
    def create(cls, path: Path | None, config: RunConfig, digest: str | None = None) -> Self:
        """Claim an empty or new folder; by default, a new one under `runs/`."""
        try:
            folder = cls(path or _new_default_folder(config))
            folder.path.mkdir(parents=True, exist_ok=True)
            with sole_writer(folder.path):  # Of two runs started at once, only one gets it.
                folder.require_unused()
                folder.write_config(config, digest)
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
        return RunConfig.read(self.path)

    def write_config(self, config: RunConfig, digest: str | None) -> None:
        """`digest` is that of the env's data."""
        config.write(self.config, f"# The{_DIGEST}{digest}\n" if digest else "")

    def read_digest(self) -> str | None:
        match = re.search(rf"^#.*{_DIGEST}(\w+)".encode(), self.config.read_bytes(), re.MULTILINE)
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

    def read_progress(self) -> "pd.DataFrame":
        import pandas as pd

        try:
            # A run that is going on, or was killed, may end in half a line.
            return pd.read_csv(io.BytesIO(self.progress.read_bytes().rpartition(b"\n")[0]))
        except (FileNotFoundError, pd.errors.EmptyDataError):
            pass
        except (OSError, ValueError) as error:
            notify(f"{self.progress} cannot be read, so its run has no curve: {error}")
        return pd.DataFrame()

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


def numbered(parent: Path, stem: str) -> Path:
    """The first of `stem` and 1, 2, ... that `parent` does not hold yet."""
    paths = (parent / f"{stem}{number}" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _new_default_folder(config: RunConfig) -> Path:
    stem = f"{config.short_name}_{datetime.now():%Y%m%d-%H%M%S}"
    Path("runs").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = Path("runs", stem if attempt == 1 else f"{stem}_{attempt}")
        try:
            path.mkdir()
        except FileExistsError:
            continue
        break
    return path
