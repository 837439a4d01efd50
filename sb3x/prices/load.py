"""Takes a source through the steps: files, rows, sheets, layouts, records, and one table."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from sb3x.errors import InputError
from sb3x.prices.assemble import assemble
from sb3x.prices.blocks import side_by_side
from sb3x.prices.files import File, read_files, unpack
from sb3x.prices.frames import PARQUET_MAGIC, read_frame, read_parquet
from sb3x.prices.header import find_table, has_dated_numbers
from sb3x.prices.layouts import find_layout
from sb3x.prices.options import Reading, Undecided
from sb3x.prices.records import read_records
from sb3x.prices.sheet import NoRows, Sheet
from sb3x.prices.splits import split_notices
from sb3x.prices.text import read_text
from sb3x.prices.workbook import WORKBOOK_MAGIC, read_worksheets

Source = pd.DataFrame | str | os.PathLike[str]

# A run opens its file for each split. By subject: the last file's key, table and notices.
_last_read: dict[str, tuple[object, pd.DataFrame, list[str]]] = {}


def read_table(source: Source, reading: Reading) -> pd.DataFrame:
    """Leaves its notices in `reading`."""
    name = f"{reading.subject}s"
    if isinstance(source, pd.DataFrame):
        sheets = iter([(read_frame(source, name, reading), reading.subject, False)])
        return _combine(sheets, name, reading)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{name} must be a path or a DataFrame, not {type(source).__name__}.")

    path = Path(source).expanduser()
    files = read_files(path)
    # By content, since an edit can keep both a file's size and its time stamp.
    key = reading.options, [(file.path, hashlib.sha256(file.content).digest()) for file in files]
    last = _last_read.get(reading.subject)
    if last is None or last[0] != key:
        table = _combine(_sheets(path, files, reading), str(path), reading)
        last = _last_read[reading.subject] = key, table, reading.notices
    reading.notices = last[2]
    return last[1].copy()


def _sheets(path: Path, files: list[File], reading: Reading) -> Iterator[tuple[Sheet, str, bool]]:
    """Each with the ticker that it is named for, and whether it is one of several."""
    for file in unpack(path, files):
        in_folder = file.path != path
        try:
            if file.content.startswith(PARQUET_MAGIC):
                yield read_parquet(file, reading), file.ticker, in_folder
            elif not file.content.startswith(WORKBOOK_MAGIC):
                yield find_table(read_text(file, reading), reading), file.ticker, in_folder
            else:
                sheets = _dated_worksheets(file, reading)
                for name, sheet in sheets.items():
                    yield (
                        (sheet, name, True) if len(sheets) > 1 else (sheet, file.ticker, in_folder)
                    )
        except NoRows:
            if not in_folder:
                raise
            reading.notices.append(f"{file.path} has no rows, and is left out.")


def _dated_worksheets(file: File, reading: Reading) -> dict[str, Sheet]:
    worksheets = read_worksheets(file, reading)
    # Notes and summaries are passed over, but not a table with a fault.
    sheets = {
        name: find_table(rows, reading)
        for name, rows in worksheets.items()
        if has_dated_numbers(rows)
    }
    if not sheets:
        name = max(worksheets, key=lambda name: len(worksheets[name]))
        return {name: find_table(worksheets[name], reading)}
    if len(sheets) > 1 and not all(
        find_layout(sheet, name, True, reading).is_quote for name, sheet in sheets.items()
    ):
        raise InputError(
            f"{file.path}: the sheets {list(sheets)} all hold dated rows. To choose one, "
            f"{reading.hint(sheet_name=next(iter(sheets)))}."
        )
    return sheets


def _combine(
    sheets: Iterator[tuple[Sheet, str, bool]], source: str, reading: Reading
) -> pd.DataFrame:
    parts, undecided = [], []
    for sheet, ticker, in_folder in sheets:
        blocks = side_by_side(sheet)
        for block, label in blocks or [(sheet, "")]:
            layout = find_layout(block, label or ticker, in_folder or bool(blocks), reading)
            try:
                parts.append(read_records(block, layout, reading))
            except Undecided:
                undecided.append((block, layout))
        del sheet, blocks, block  # Their text is the largest thing in memory.
    reading.is_second_pass = True
    parts += [read_records(sheet, layout, reading) for sheet, layout in undecided]
    if not parts:
        raise InputError(f"{source} has no rows of {reading.subject}s.")
    for option in ("sep", "encoding", "sheet_name"):
        if getattr(reading.options, option) is not None and option not in reading.shown:
            reading.notices.append(f"{source}: the option {option} has no use here.")
    table = assemble(parts, source, reading)
    if reading.subject == "price":
        reading.notices += split_notices(table, source)
    return table
