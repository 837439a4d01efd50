"""A run's `progress.csv` and TensorBoard events, which a resumed run cuts back and goes on with."""

import csv
import io
import os
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import (
    CSVOutputFormat,
    KVWriter,
    Logger,
    TensorBoardOutputFormat,
    filter_excluded_keys,
)
from torch.utils.tensorboard import SummaryWriter

from sb3x.files import written_aside
from sb3x.run.folder import RunFolder
from sb3x.state.named import Stateful, state_keys

_STEPS, _ITERATIONS, _SECONDS = "time/total_timesteps", "time/iterations", "time/time_elapsed"
_EVENTS = "events.out.tfevents.*"

_Row = dict[str, str]


class RunLogger(Logger, Stateful):
    """Keeps what the logs held at `extent`, or if that is not known, up to `steps`."""

    # An update's losses wait here for the next row.
    _STATE = state_keys("name_to_value", "name_to_count", "name_to_excluded")

    def __init__(
        self, folder: RunFolder, steps: int, extent: dict[str, Any] | None, more: list[KVWriter]
    ) -> None:
        self._folder = folder
        keys, rows = _read_table(folder.progress)
        if extent is None:
            rows = [row for row in rows if 0 < _number(row, _STEPS) <= steps]
        else:
            rows = rows[: extent["rows"]]
        if extent is not None or not steps:
            _cut_events(folder.path, extent["events"] if extent else {})
        self._earlier_iterations = int(max((_number(row, _ITERATIONS) for row in rows), default=0))
        self.earlier_seconds = max((_number(row, _SECONDS) for row in rows), default=0.0)
        self._table = _Table(folder.progress, keys if rows else [], rows)
        self._events = _Events(folder.path, steps)
        super().__init__(str(folder.path), [self._table, self._events, *more])

    def extent(self) -> dict[str, Any]:
        self._events.writer.flush()
        sizes = {file.name: file.stat().st_size for file in self._folder.path.glob(_EVENTS)}
        return {"rows": self._table.n_rows, "events": sizes}

    def dump(self, step: int = 0) -> None:
        if _ITERATIONS in self.name_to_value:  # `learn` counts them from its own start.
            self.name_to_value[_ITERATIONS] += self._earlier_iterations
        super().dump(step)


class _Table(CSVOutputFormat):
    """SB3's, which adds a column by writing over the file, where a kill would garble it."""

    def __init__(self, path: Path, keys: list[str], rows: list[_Row]) -> None:
        self._path = path
        self.separator, self.quotechar = ",", '"'
        self._begin(keys, rows)

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        if new := filter_excluded_keys(key_values, key_excluded, "csv").keys() - self.keys:
            self.file.close()
            self._begin([*self.keys, *sorted(new)], _read_table(self._path)[1])
        super().write(key_values, key_excluded, step)
        self.n_rows += 1

    def _begin(self, keys: list[str], rows: list[_Row]) -> None:
        with written_aside(self._path) as draft, draft.open("w", encoding="utf-8") as file:
            if keys:
                table = csv.DictWriter(file, keys, lineterminator="\n")
                table.writeheader()
                table.writerows(rows)
        self.keys, self.n_rows = keys, len(rows)
        self.file = self._path.open("a", encoding="utf-8")


class _Events(TensorBoardOutputFormat):
    def __init__(self, folder: Path, steps: int) -> None:
        # The purge tells a TensorBoard that is watching to forget the later steps.
        self.writer = SummaryWriter(str(folder), purge_step=steps + 1 if steps else None)
        self._is_closed = False


def _read_table(path: Path) -> tuple[list[str], list[_Row]]:
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    keys, *rows = [*csv.reader(io.StringIO(text[: text.rfind("\n") + 1]))] or [[]]
    return keys, [dict(zip(keys, row, strict=False)) for row in rows]


def _number(row: _Row, key: str) -> float:
    try:
        return float(row[key])
    except (KeyError, ValueError):
        return 0.0


def _cut_events(folder: Path, sizes: dict[str, int]) -> None:
    for file in folder.glob(_EVENTS):
        if file.name in sizes:
            os.truncate(file, min(sizes[file.name], file.stat().st_size))
        else:
            file.unlink()
