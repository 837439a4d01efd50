"""The sizes past which a source is refused."""

from sb3x.errors import InputError

MAX_BYTES = 2 * 2**30
MAX_FILE_CELLS = 200_000_000
MAX_TABLE_CELLS = 50_000_000


def check(source: object, what: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{source} is too large: {what} pass the limit of {limit:,}. Keep less.")


def check_bytes(source: object, size: int) -> None:
    check(source, "its bytes, unpacked,", size, MAX_BYTES)


def check_cells(source: object, rows: int, columns: int) -> None:
    check(source, f"{rows:,} rows by {columns:,} columns", rows * columns, MAX_FILE_CELLS)
