"""A table between its file's format and its layout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sb3x.errors import InputError, unknown

Place = Callable[[int], str]
"""Says where a row came from, for messages."""

# With no-break and zero-width spaces, a stray byte-order mark, and the padding of fixed widths.
BLANKS = " \0\x1a\t\r\n\xa0\u202f\u200b\ufeff"


class NoRows(InputError):
    """There is at most a header, as a failed download leaves."""


@dataclass(frozen=True)
class Rows:
    """Rows picked from a table, which is not copied. Text is still text."""

    source: str
    table: pa.Table
    picks: np.ndarray
    lines: np.ndarray
    """Each row's number in the source."""
    widths: np.ndarray | None = None
    """How many cells each row had, in a text file."""

    def __len__(self) -> int:
        return len(self.picks)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Rows":
        widths = None if self.widths is None else self.widths[chosen]
        return Rows(self.source, self.table, self.picks[chosen], self.lines[chosen], widths)

    @property
    def place(self) -> Place:
        source, lines = self.source, self.lines  # Not the table, which is to be freed.
        unit = "row" if self.widths is None else "line"
        return lambda row: f"{source}, {unit} {lines[row]}"

    def column(self, position: int) -> pa.Array:
        cells = self.table.column(position)
        if len(self) and (np.diff(self.picks) == 1).all():
            cells = cells.slice(self.picks[0], len(self))
        else:
            cells = cells.take(self.picks)
        if is_text(cells):
            cells = pc.utf8_trim(cells, BLANKS).fill_null("")
        return cells.combine_chunks()

    def texts(self) -> list[list[str]]:
        columns = (self.column(position).to_pylist() for position in range(self.table.num_columns))
        return [list(row) for row in zip(*columns, strict=True)]


@dataclass(frozen=True)
class Sheet:
    body: Rows
    header: list[list[str]]
    """The rows above the body that could name its columns, top first."""
    title_row: int
    """Which of them holds the names, if only one does."""
    header_place: str
    date_column: int
    is_multi_level: bool = False
    """Whether each row of the header is known to be a level of names."""

    @property
    def names(self) -> list[str]:
        return self.header[self.title_row]


def is_text(cells: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type))


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def named(names: Sequence[str], name: str, place: str, kind: str) -> int:
    """The position of a name that the user gave: as it is, or else in any letter case."""
    if name in names:
        return names.index(name)
    for position, candidate in enumerate(names):
        if candidate.casefold() == name.casefold():
            return position
    raise InputError(f"{place}: {unknown(kind, name, set(names) - {''})}")
