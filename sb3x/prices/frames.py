"""Reads tables whose columns have names and types already: DataFrames and Parquet files."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from sb3x.errors import InputError
from sb3x.prices import limits, names
from sb3x.prices.files import File
from sb3x.prices.options import Reading
from sb3x.prices.sheet import NoRows, Rows, Sheet, is_text, named
from sb3x.prices.spellings import looks_like_date

PARQUET_MAGIC = b"PAR1"


def read_parquet(file: File, reading: Reading) -> Sheet:
    try:
        parquet = pa.parquet.ParquetFile(pa.BufferReader(file.content))
        facts = parquet.metadata
        limits.check_file_cells(file.path, facts.num_rows, facts.num_columns)
        groups = map(facts.row_group, range(facts.num_row_groups))
        limits.check_bytes(file.path, sum(group.total_byte_size for group in groups))
        # No threads: envs are forked from this process.
        frame = parquet.read(use_threads=False).to_pandas(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file.path} cannot be read as Parquet: {error}") from error
    return read_frame(frame, str(file.path), reading)


def read_frame(frame: pd.DataFrame, source: str, reading: Reading) -> Sheet:
    if len(frame) == 0:
        raise NoRows(f"{source} has no {reading.subject}s.")
    limits.check_file_cells(source, *frame.shape)
    index = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    index = [level for level in index if not _only_counts_rows(level)]
    header = [
        [
            *("" if level.name is None else str(level.name) for level in index),
            *map(str, frame.columns.get_level_values(depth)),
        ]
        for depth in range(frame.columns.nlevels)
    ]
    columns = [_as_arrow(level.to_series()) for level in index]
    columns += [_as_arrow(cells) for _, cells in frame.items()]
    date_column = _find_dates(header[0], columns, len(index), source, reading)
    picks = np.arange(len(frame))
    table = pa.table({str(position): cells for position, cells in enumerate(columns)})
    return Sheet(Rows(source, table, picks, picks), header, 0, source, date_column, len(header) > 1)


def _only_counts_rows(level: pd.Index) -> bool:
    is_named = names.find([str(level.name)], (*names.DATES, *names.TICKERS))
    return pd.api.types.is_numeric_dtype(level) and not is_named


def _as_arrow(column: pd.Series) -> pa.Array:
    """Numbers and timestamps as they are, and all else as text."""
    if isinstance(column.dtype, pd.CategoricalDtype | pd.SparseDtype):
        column = pd.Series(np.asarray(column))
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind in "iufM":
        return pa.array(column, from_pandas=True)
    return pa.array(column.astype("string"), from_pandas=True).cast(pa.string())


def _find_dates(
    labels: list[str], columns: list[pa.Array], index_depth: int, source: str, reading: Reading
) -> int:
    if reading.options.date_column is not None:
        return named(labels, reading.options.date_column, source, "date_column")
    dated = [
        position
        for position, cells in enumerate(columns)
        if pa.types.is_temporal(cells.type)
        or (is_text(cells) and looks_like_date(cells[0].as_py() or ""))
    ]
    in_index = [position for position in dated if position < index_depth]
    by_name = names.find(labels, names.DATES)
    first = [0] if columns and is_text(columns[0]) else []
    candidates = [*in_index, *(p for p in by_name if p in dated), *dated, *by_name, *first]
    if not candidates:
        raise InputError(
            f"{source} has no dates. Put them in the index or in a Date column, or "
            f"{reading.hint(date_column='When')} with their column's name."
        )
    return candidates[0]
