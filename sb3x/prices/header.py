"""Finds the table among a file's rows: below its titles, and without blank rows and footers."""

import re

import numpy as np
import pyarrow.compute as pc

from sb3x.errors import InputError
from sb3x.prices import names
from sb3x.prices.options import Reading
from sb3x.prices.sheet import NoRows, Rows, Sheet, matches, named
from sb3x.prices.spellings import looks_like_date
from sb3x.prices.values import looks_like_number

_HEAD_ROWS = (12, 200)
_EXPECTED = "Expected a header row, and below it a row for each date."
# Binance's candles come without a header.
_CANDLE = ["Open time", "Open", "High", "Low", "Close", "Volume", *(f"_{i}" for i in range(6))]
_PLAIN_DATE = r"^(\d+[-/.]\d+[-/.]\d+([ T][-+\d:.Z]+)?|1\d{9,18})$"
_COMMENT = re.compile(r"//|#(?!#|[A-Z/0]+[!?]?$)")  # Not #N/A, nor the #### of a narrow column.
_SUMMARY = re.compile(
    r"\W*(grand |sub-?)?(total|sum|average|avg|mean|median|min|max|count|rows|std|high|low|source"
    r"|gesamt|mittelwert|durchschnitt|anzahl|moyenne|somme|©|copyright|page|generated|exported)",
    re.I,
)


def find_table(rows: Rows, reading: Reading) -> Sheet:
    head, date_column, start = _find_start(rows, reading)
    above = [row for row in range(start) if _has_values(head[row], date_column)]
    # A first row of prices with a bad date belongs to the body, where it is reported.
    while len(above) > 1 and _has_prices([head[row] for row in above], date_column):
        start = above.pop()
    if not above:
        return _without_header(rows[start:], head[start], date_column)

    header = [[names.unwrap(cell) for cell in head[row]] for row in above]
    title_row = _title_row(header, date_column)
    header_row = above[title_row]
    body = _without_remarks(rows[start:], head[:start], date_column)
    _check_widths(body, head[header_row], rows[header_row : header_row + 1], reading)
    return Sheet(body, header, title_row, rows.place(header_row), date_column)


def has_dated_numbers(rows: Rows) -> bool:
    """Whether some row near the top or the end has both a date and a number."""
    size = _HEAD_ROWS[-1]
    return any(
        any(map(looks_like_date, cells)) and any(map(looks_like_number, cells))
        for cells in (*rows[:size].texts(), *rows[size:][-size:].texts())
    )


def _find_start(rows: Rows, reading: Reading) -> tuple[list[list[str]], int, int]:
    """The first rows, the column of dates, and the first row of the body."""
    # A few rows are enough for most files, which counts in a folder of hundreds.
    for size in _HEAD_ROWS:
        head = rows[:size].texts()
        if found := _under_date_name(head, reading):
            return head, *found
    if (wanted := reading.options.date_column) is not None:
        named([cell for row in head[:5] for cell in row], wanted, rows.source, "date_column")
    is_dated = np.array([[looks_like_date(cell) for cell in row] for row in head])
    if is_dated.any(axis=1).sum() == 1 and is_dated.sum() > 2:
        raise InputError(
            f"{rows.place(int(is_dated.any(axis=1).argmax()))}: the dates run across the columns. "
            f"Transpose the table. {_EXPECTED}"
        )
    column = int(is_dated.sum(axis=0).argmax())
    for start in np.flatnonzero(is_dated[:, column]).tolist():
        if _starts_body(head, start, column):
            return head, column, start
    filled = [row for row, cells in enumerate(head) if any(cells)]
    if len(filled) < 2:
        raise NoRows(f"{rows.source} has no rows of {reading.subject}s. {_EXPECTED}")
    if reading.options.date_format:
        return head, 0, filled[1]
    if rows.table.num_columns == 1:
        advice = f"If another mark stands between cells, {reading.hint(sep=':')}."
    else:
        advice = f"To name the column of dates, {reading.hint(date_column='When')}."
    raise InputError(
        f"{rows.place(filled[1])}: no {reading.subject}s by date were found, here or below. "
        f"{_EXPECTED} {advice}"
    )


def _under_date_name(head: list[list[str]], reading: Reading) -> tuple[int, int] | None:
    """The column named for dates and its first row with one, however that is spelled."""
    given = reading.options.date_column
    wanted = names.DATES if given is None else (names.fold(given),)
    for row, cells in enumerate(head):
        columns = names.find(cells, wanted)
        if not columns or any(looks_like_date(cell) and not cell.isdigit() for cell in cells):
            continue  # `Date:,2021-01-04` is a title.
        below = range(row + 1, len(head))
        for column in columns:
            start = next((at for at in below if re.search(r"\d", head[at][column])), None)
            if start is None:
                continue
            first = head[start][column]
            is_sure = given or names.fold(cells[column]) == "date" or first[:5].isdigit()
            if (is_sure or looks_like_date(first)) and _starts_body(head, start, column):
                return column, start
    return None


def _starts_body(head: list[list[str]], row: int, column: int) -> bool:
    """A date in a title has no number beside it, and no header above it."""
    if any(map(looks_like_number, _others(head[row], column))):
        return True
    is_under_header = any(_has_values(cells, column) for cells in head[:row])
    next_date = next((cells[column] for cells in head[row + 1 :] if any(cells)), "0")
    return is_under_header and bool(re.search(r"\d", next_date))


def _others(cells: list[str], date_column: int) -> list[str]:
    return [cell for column, cell in enumerate(cells) if cell and column != date_column]


def _has_values(cells: list[str], date_column: int) -> bool:
    return bool(_others(cells, date_column))


def _has_prices(rows: list[list[str]], date_column: int) -> bool:
    """Whether the last of the rows is one of prices, under a header."""
    *earlier, cells = rows
    label, others = cells[date_column], _others(cells, date_column)
    numbers = list(filter(looks_like_number, others))
    if not numbers or names.find([label], (*names.DATES, *names.TICKERS)):
        return False
    if names.find([row[date_column] for row in earlier], names.DATES):
        return True
    # Whole numbers without a label are tickers, as in Tokyo.
    is_under_header = any(len(_others(row, date_column)) >= len(others) for row in earlier)
    return is_under_header and bool(label or not all(map(str.isdigit, numbers)))


def _title_row(header: list[list[str]], date_column: int) -> int:
    """The last row that names the dates, or else the last of the fullest."""

    def rank(row: int) -> tuple[bool, int, int]:
        cells = header[row]
        is_named = bool(names.find([cells[date_column]], names.DATES))
        return is_named, len(_others(cells, date_column)), row

    return max(range(len(header)), key=rank)


def _without_header(body: Rows, first: list[str], date_column: int) -> Sheet:
    if len(first) == len(_CANDLE) and first[0].isdigit() and first[6].isdigit():
        return Sheet(_without_remarks(body, [], 0), [_CANDLE], 0, body.source, 0)
    if not _has_values(first, date_column):
        raise InputError(f"{body.source} has no prices, only dates.")
    raise InputError(f"{body.place(0)}: the header is missing. {_EXPECTED}")


def _without_remarks(body: Rows, above: list[list[str]], date_column: int) -> Rows:
    """Drops blank rows, repeated headers, comments and footers, but never a row of prices."""
    dates = body.column(date_column).dictionary_encode()
    is_dated = matches(dates.dictionary, _PLAIN_DATE).copy()
    others = dates.dictionary.filter(~is_dated).to_pylist()
    is_dated[~is_dated] = list(map(looks_like_date, others))
    keep = is_dated[dates.indices.to_numpy()]
    if keep.all():
        return body
    last_dated = np.flatnonzero(keep).max(initial=-1)
    undated = np.flatnonzero(~keep)
    is_filled = np.zeros(len(undated), bool)
    for column in range(body.table.num_columns):
        is_filled |= matches(body[undated].column(column), ".")
    undated = undated[is_filled]
    for row, cells in zip(undated, body[undated].texts(), strict=True):
        is_footer = row > last_dated >= 0
        keep[row] = cells not in above and _may_hold_prices(cells, date_column, is_footer)
    return body[keep]


def _may_hold_prices(cells: list[str], date_column: int, is_footer: bool) -> bool:
    """Of a row without a date. If so it is kept, to be refused by its line."""
    first, others = next(filter(None, cells)), _others(cells, date_column)
    if _COMMENT.match(first):
        return False
    if any(map(looks_like_number, others)):
        return not (is_footer and _SUMMARY.match(first))
    if is_footer:
        return bool(re.fullmatch(r"\d[\W\dTZ]*", first))  # Cut off, or with another separator.
    # Amid the rows, other names over the columns would change their meaning.
    return bool(cells[date_column] and others) or len(re.findall(r"\d+", first)) > 2


def _check_widths(body: Rows, header: list[str], header_row: Rows, reading: Reading) -> None:
    """A cell too many or too few moves prices under other names."""
    if body.widths is None or header_row.widths is None or not len(body):
        return
    needed = max(column for column, name in enumerate(header) if name) + 1
    width = int(header_row.widths[0])
    is_long = body.widths > max(width, np.bincount(body.widths).argmax())
    for column in range(width, body.table.num_columns):
        is_long |= matches(body.column(column), ".")
    is_short = body.widths < needed
    # Some writers leave off the empty cells at the end of a row. Then no row ends in one.
    if is_short.sum() > 1 and pc.all(pc.not_equal(body[~is_short].column(needed - 1), "")).as_py():
        reading.notices.append(
            f"{body.place(int(is_short.argmax()))}: this and other rows have fewer cells than the "
            "header. Their last columns are taken to be empty."
        )
        is_short[:] = False
    for row in np.flatnonzero(is_long | is_short)[:1]:
        advice = " A number or a name with the separator in it needs quotes." * bool(is_long[row])
        raise InputError(
            f"{body.place(row)}: {body.widths[row]} cells, but the header on line "
            f"{header_row.lines[0]} has {width}.{advice}"
        )
