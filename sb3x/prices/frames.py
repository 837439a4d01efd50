"""Reads tables whose columns have names and types already: DataFrames and Parquet files."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from sb3x.errors import InputError
from sb3x.prices import limits, names
from sb3x.prices.options import Reading
from sb3x.prices.sheet import NoRows, Rows, Sheet, is_text, named, table_of
from sb3x.prices.spellings import looks_like_date


def read_parquet(source: str, content: bytes) -> pd.DataFrame:
    try:
        parquet = pa.parquet.ParquetFile(pa.BufferReader(content))
        limits.check_cells(source, parquet.metadata.num_rows, parquet.metadata.num_columns)
        return parquet.read(use_threads=False).to_pandas(use_threads=False)  # Envs are forked.
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} cannot be read as Parquet: {error}") from error


def read_frame(source: str, frame: pd.DataFrame, reading: Reading) -> Sheet:
    if len(frame) == 0:
        raise NoRows(f"{source} has no {reading.subject}s.")
    index = [
        level
        for level in map(frame.index.get_level_values, range(frame.index.nlevels))
        if level.dtype.kind not in "iuf" or names.find([str(level.name)], names.KEYS)
    ]
    labels = ["" if level.name is None else str(level.name) for level in index]
    levels = map(frame.columns.get_level_values, range(frame.columns.nlevels))
    header = [[*labels, *map(str, level)] for level in levels]
    table = table_of(map(_as_arrow, [*map(pd.Series, index), *(c for _, c in frame.items())]))

    dated = [position for position, cells in enumerate(table.columns) if _holds_dates(cells)]
    by_name = names.find(header[0], names.DATES)
    candidates = [p for p in dated if p < len(index)] + [p for p in by_name if p in dated]
    candidates += dated + by_name + [0 for cells in table.columns[:1] if is_text(cells)]
    if reading.options.date_column is not None:
        candidates = [named(header[0], reading.options.date_column, source, "date_column")]
    if not candidates:
        raise InputError(f"{source} has no dates. Put them in the index, or in a Date column.")
    body = Rows(source, table, np.arange(len(frame)))
    return Sheet(body, header, header[0], source, candidates[0], len(header) > 1)


def _as_arrow(column: pd.Series) -> pa.Array:
    """Numbers and timestamps as they are, and all else as text."""
    if isinstance(column.dtype, pd.CategoricalDtype | pd.SparseDtype):
        column = pd.Series(np.asarray(column))
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind in "iufM":
        return pa.array(column, from_pandas=True)
    return pa.array(column.astype("string"), from_pandas=True).cast(pa.string())


def _holds_dates(cells: pa.ChunkedArray) -> bool:
    return looks_like_date(cells[0].as_py()) if is_text(cells) else pa.types.is_temporal(cells.type)
