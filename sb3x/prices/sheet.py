"""A table between its file's format and its layout."""

from collections.abc import Callable, Iterable, Sequence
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
    source: str
    table: pa.Table
    lines: np.ndarray
    """Each row's number in the source."""
    widths: np.ndarray | None = None
    """How many cells each row had, in a text file."""

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Rows":
        table = self.table[chosen] if isinstance(chosen, slice) else self.table.filter(chosen)
        widths = None if self.widths is None else self.widths[chosen]
        return Rows(self.source, table, self.lines[chosen], widths)

    @property
    def place(self) -> Place:
        source, lines = self.source, self.lines  # Not the table, which is to be freed.
        unit = "row" if self.widths is None else "line"
        return lambda row: f"{source}, {unit} {lines[row]}"

    def column(self, position: int) -> pa.ChunkedArray:
        return self.table.column(position)

    def text(self, position: int) -> pa.ChunkedArray:
        return self.column(position).cast(pa.string()).fill_null("")

    def texts(self) -> list[tuple[str, ...]]:
        return list(zip(*(cells.to_pylist() for cells in self.table.columns), strict=True))

    def is_filled(self, columns: Iterable[int]) -> np.ndarray:
        return sum((matches(self.text(c), ".") for c in columns), np.zeros(len(self), bool))


@dataclass(frozen=True)
class Sheet:
    body: Rows
    header: list[list[str]]
    """The rows above the body that could name its columns, top first."""
    names: list[str]
    """The one of them that holds the names, if only one does."""
    header_place: str
    date_column: int
    is_multi_level: bool = False
    """Whether each row of the header is known to be a level of names."""


def table_of(columns: Iterable[pa.Array]) -> pa.Table:
    """With text trimmed, and never null."""
    trimmed = (pc.utf8_trim(c, BLANKS).fill_null("") if is_text(c) else c for c in columns)
    return pa.table({str(position): cells for position, cells in enumerate(trimmed)})


def is_text(cells: pa.Array) -> bool:
    return bool(pa.types.is_string(cells.type))


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def distinct(cells: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The different values, and each row's position among them."""
    encoded = cells.combine_chunks().dictionary_encode(null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy()


def named(names: Sequence[str], name: str, place: str, kind: str) -> int:
    """The position of a name that the user gave: as it is, or else in any letter case."""
    folded = [candidate.casefold() for candidate in names]
    if name.casefold() not in folded:
        raise InputError(f"{place}: {unknown(kind, name, set(names) - {''})}")
    return names.index(name) if name in names else folded.index(name.casefold())
