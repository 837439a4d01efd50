"""Takes a source through the steps: files, rows, sheets, layouts, records, and one table."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from unicodedata import normalize

import pandas as pd

from sb3x.errors import InputError, notify
from sb3x.prices.assemble import assemble
from sb3x.prices.blocks import rows_where, side_by_side
from sb3x.prices.files import SUFFIXES, read_files, unpack
from sb3x.prices.frames import read_frame, read_parquet
from sb3x.prices.header import HEAD_ROWS, find_table
from sb3x.prices.layouts import find_layout
from sb3x.prices.notices import listed, price_notices
from sb3x.prices.options import Reading, Undecided
from sb3x.prices.records import read_records
from sb3x.prices.returns import compounded
from sb3x.prices.sheet import NoRows, Rows, Sheet
from sb3x.prices.spellings import looks_like_date
from sb3x.prices.text import read_text
from sb3x.prices.values import looks_like_number
from sb3x.prices.workbook import WORKBOOK_MAGIC, read_worksheets

Source = pd.DataFrame | str | os.PathLike[str]
_Named = tuple[Sheet, str, bool]
"""A sheet, the ticker that it is named for, and whether it is one of several."""

# What Investing.com, Stooq and Binance put after the ticker in a file's name.
_VENDOR_ENDING = re.compile(r"(.)( Historical Data|_[a-z]{2}_[dwm]|-\d+[a-z]+-\d{4}(-\d\d)+)$")
# A run opens its file for each split. By subject: the last file's key, table and notices.
_last_read: dict[str, tuple[object, pd.DataFrame, list[str]]] = {}


def read_table(source: Source, reading: Reading) -> pd.DataFrame:
    subject, name, notices = reading.subject, f"{reading.subject}s", reading.notices
    if isinstance(source, pd.DataFrame):
        sheet = rows_where(read_frame(name, source, reading), reading)
        table = _combine([(sheet, subject, False)], name, reading, keeps_empty=True)
    elif isinstance(source, str | os.PathLike):
        files = read_files(path := Path(source).expanduser())
        # By content, since an edit can keep both a file's size and its time stamp.
        key = reading.options, {file: hashlib.sha256(files[file]).digest() for file in files}
        if subject not in _last_read or _last_read[subject][0] != key:
            table = _combine(_sheets(path, files, reading), str(path), reading)
            _last_read[subject] = key, table, notices
        table, notices = _last_read[subject][1].copy(), _last_read[subject][2]
    else:
        raise InputError(f"{name} must be a path or a DataFrame, not {type(source).__name__}.")
    for notice in dict.fromkeys(notices):
        notify(notice)
    return table


def _sheets(source: Path, files: dict[PurePath, bytes], reading: Reading) -> Iterator[_Named]:
    for path, content in unpack(source, files):
        stem = SUFFIXES.sub("", path.name) if SUFFIXES.search(path.name) else path.stem
        ticker = _VENDOR_ENDING.sub(r"\1", normalize("NFC", stem))  # macOS stores accents apart.
        try:
            if content.startswith(b"PAR1"):
                sheets = {"": read_frame(str(path), read_parquet(str(path), content), reading)}
            elif content.startswith(WORKBOOK_MAGIC):
                sheets = _dated_worksheets(str(path), content, reading)
            else:
                sheets = {"": find_table(read_text(str(path), content, reading), reading)}
            for name in list(sheets):
                naming = (name, True) if len(sheets) > 1 else (ticker, path != source)
                yield rows_where(sheets[name], reading), *naming
        except NoRows:
            if path == source:
                raise
            reading.notices.append(f"{path} has no rows, and is left out.")


def _dated_worksheets(source: str, content: bytes, reading: Reading) -> dict[str, Sheet]:
    """Notes and summaries are passed over, but not a table with a fault."""

    def is_dated(rows: Rows) -> bool:
        ends = (*rows[:HEAD_ROWS].texts(), *rows[-HEAD_ROWS:].texts())
        return any(any(map(looks_like_date, r)) and any(map(looks_like_number, r)) for r in ends)

    book = read_worksheets(source, content, reading)
    dated = [name for name in book if is_dated(book[name])] or [
        max(book, key=lambda n: len(book[n]))
    ]
    sheets = {name: find_table(book[name], reading) for name in dated}
    if len(dated) > 1 and not all(find_layout(sheets[n], n, True, reading).is_quote for n in dated):
        cause = f"{source}: the sheets {dated} all hold dated rows"
        raise reading.refusal(cause, "To choose one", sheet_name=dated[0])
    return sheets


def _combine(
    sheets: Iterable[_Named], source: str, reading: Reading, keeps_empty: bool = False
) -> pd.DataFrame:
    parts, undecided, options = [], [], reading.options
    for sheet, ticker, in_folder in sheets:
        for block, title in list(side_by_side(sheet)) or [(sheet, "")]:
            layout = find_layout(block, title or ticker, in_folder or block is not sheet, reading)
            try:
                parts.append(read_records(block, layout, reading))
            except Undecided:
                undecided.append((block, layout))
        del sheet, block  # Their text is the largest thing in memory.
    reading.is_second_pass = True
    parts += [read_records(sheet, layout, reading) for sheet, layout in undecided]
    if not parts:
        raise InputError(f"{source} holds no CSV, Excel or Parquet file with rows.")
    for option in ("sep", "encoding", "sheet_name"):
        if getattr(options, option) is not None and not reading.shown[option]:
            reading.notices.append(f"{source}: the option {option} has no use here.")
    table = assemble(parts, source, reading)
    if options.values != "prices":
        table = compounded(table, options.values)
    if reading.subject == "feature":
        return table
    if not (keeps_empty or options.columns) and (empty := list(table.columns[table.isna().all()])):
        if len(empty) == table.shape[1]:
            raise InputError(f"{source} has no prices: no column has a number.")
        reading.notices.append(f"{source}: left out for having no price: {listed(empty)}.")
        table = table.drop(columns=empty)
    reading.notices += [f"{source}: {notice}" for notice in price_notices(table)]
    return table
