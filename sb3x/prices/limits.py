"""The sizes past which a source is refused, each checked before the memory is taken."""

from sb3x.errors import InputError

MAX_BYTES = 2 * 2**30
MAX_FILE_CELLS = 200_000_000
MAX_TABLE_CELLS = 50_000_000

_ADVICE = "Keep fewer assets, dates or fields."


def check_bytes(source: object, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{source} is too large: the limit is {MAX_BYTES / 2**30:g} GiB, unpacked. {_ADVICE}"
        )


def check_file_cells(source: object, rows: int, columns: int) -> None:
    if rows * columns > MAX_FILE_CELLS:
        raise InputError(
            f"{source} is too large: {rows:,} rows by {columns:,} columns pass the limit of "
            f"{MAX_FILE_CELLS:,} cells in a file. {_ADVICE}"
        )


def check_table_cells(source: object, dates: int, assets: int) -> None:
    if dates * assets > MAX_TABLE_CELLS:
        raise InputError(
            f"{source} is too large: {dates:,} dates by {assets:,} assets pass the limit of "
            f"{MAX_TABLE_CELLS:,} prices, gaps included. {_ADVICE}"
        )
