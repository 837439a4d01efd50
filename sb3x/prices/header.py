"""Finds the table among a file's rows: below its titles, and without blank rows and footers."""

import re
from collections.abc import Sequence

import numpy as np

from sb3x.errors import InputError
from sb3x.prices import names
from sb3x.prices.options import Reading
from sb3x.prices.sheet import NoRows, Rows, Sheet, distinct, matches, named
from sb3x.prices.spellings import looks_like_date
from sb3x.prices.values import looks_like_number

Head = Sequence[Sequence[str]]

HEAD_ROWS = 200
COMMENT = re.compile(r"//|#(?!#|[A-Z/0]+[!?]?$)")  # Not #N/A, nor the #### of a narrow column.
_EXPECTED = "Expected a header row, and below it a row for each date."
# Binance's candles come without a header.
_CANDLE = ["Open time", "Open", "High", "Low", "Close", "Volume", *(f"_{i}" for i in range(6))]
_PLAIN_DATE = r"^(\d+[-/.]\d+[-/.]\d+([ T][-+\d:.Z]+)?|1\d{9,18})$"
_LIVE_QUOTE = re.compile(r"\d\d?:\d\d(:\d\d)?[ A-Za-z]*")
_SUMMARY = re.compile(
    r"(?i)\W*(grand |sub-?)?(total|sum|average|avg|mean|median|min|max|count|rows|std|high|low|©"
    r"|source|gesamt|mittelwert|durchschnitt|anzahl|moyenne|somme|copyright|page|generated|exported)"
)


def find_table(rows: Rows, reading: Reading) -> Sheet:
    head = rows[:HEAD_ROWS].texts()
    dates, start = _under_date_name(head, reading) or _by_cells(head, rows, reading)
    above = [row for row in range(start) if _others(head[row], dates)]
    # A first row of prices with a bad date belongs to the body, where it is reported.
    while len(above) > 1 and _has_prices([head[row] for row in above], dates):
        start = above.pop()
    body, first = _without_remarks(rows[start:], head[:start], dates), head[start]
    if not above and len(first) == len(_CANDLE) and (first[0] + first[6]).isdigit():
        return Sheet(body, [_CANDLE], _CANDLE, rows.source, 0)
    if not above:
        fault = "the header is missing" if _others(first, dates) else "no prices, only dates"
        raise InputError(f"{rows.place(start)}: {fault}. {_EXPECTED}")

    # A row of signs alone gives units.
    above = [row for row in above if names.fold("".join(head[row]))] or above
    header = {row: list(map(names.unwrap, head[row])) for row in above}
    naming = [row for row in above if names.fold(head[row][dates]) in names.DATES]
    row = max((naming or above)[::-1], key=lambda row: len(_others(head[row], dates)))
    _check_widths(body, rows[row : row + 1], reading)
    return Sheet(body, list(header.values()), header[row], rows.place(row), dates)


def _under_date_name(head: Head, reading: Reading) -> tuple[int, int] | None:
    """The column named for dates and its first row with one, however that is spelled."""
    given = reading.options.date_column
    for row, cells in enumerate(head):
        columns = names.find(cells, names.DATES if given is None else [names.fold(given)])
        if not columns or any(looks_like_date(cell) and not cell.isdigit() for cell in cells):
            continue  # `Date:,2021-01-04` is a title.
        for column in columns:
            below = [at for at in range(row + 1, len(head)) if re.search(r"\d", head[at][column])]
            if below and _starts_body(head, below[0], column):
                first, is_sure = head[below[0]][column], names.fold(cells[column]) == "date"
                if given or is_sure or first[:5].isdigit() or looks_like_date(first):
                    return column, below[0]
    return None


def _by_cells(head: Head, rows: Rows, reading: Reading) -> tuple[int, int]:
    """The column with the most dates, and the first row of the body."""
    if (wanted := reading.options.date_column) is not None:
        named([cell for row in head[:5] for cell in row], wanted, rows.source, "date_column")
    is_dated = np.array([list(map(looks_like_date, row)) for row in head])
    if is_dated.any(axis=1).sum() == 1 and is_dated.sum() > 2:
        where = rows.place(int(is_dated.any(axis=1).argmax()))
        raise InputError(f"{where}: the dates run across the columns. Transpose the table.")
    column = int(is_dated.sum(axis=0).argmax())
    for start in np.flatnonzero(is_dated[:, column]).tolist():
        if _starts_body(head, start, column):
            return column, start
    filled = [row for row, cells in enumerate(head) if any(cells)]
    if len(filled) < 2:
        raise NoRows(f"{rows.source} has no rows of {reading.subject}s. {_EXPECTED}")
    if reading.options.date_format:
        return 0, filled[1]
    cause = f"{rows.place(filled[1])}: no {reading.subject}s by date were found, here or below"
    if joined := re.match(r"\d+[-/.]\d+[-/.]\d+([!#-/:-@\\^~\t|])", head[filled[-1]][0]):
        raise reading.refusal(cause, f"If {joined[1]!r} stands between cells", sep=joined[1])
    raise InputError(f"{cause}. {_EXPECTED} Name the column of dates Date.")


def _starts_body(head: Head, row: int, column: int) -> bool:
    """A date in a title has no number beside it, and no header above it."""
    next_date = next((cells[column] for cells in head[row + 1 :] if any(cells)), "0")
    is_in_table = any(_others(cells, column) for cells in head[:row]) and re.search(
        r"\d", next_date
    )
    return bool(is_in_table) or any(map(looks_like_number, _others(head[row], column)))


def _others(cells: Sequence[str], dates: int) -> list[str]:
    return [cell for column, cell in enumerate(cells) if cell and column != dates]


def _has_prices(rows: Head, dates: int) -> bool:
    """Whether the last of the rows is one of prices, under a header."""
    *earlier, cells = rows
    label, others = cells[dates], _others(cells, dates)
    numbers = list(filter(looks_like_number, others))
    if not numbers or names.fold(label) in names.KEYS:
        return False
    if names.find([row[dates] for row in earlier], names.DATES):
        return True
    # Whole numbers without a label are tickers, as in Tokyo.
    is_under_header = any(len(_others(row, dates)) >= len(others) for row in earlier)
    return is_under_header and bool(label or not all(map(str.isdigit, numbers)))


def _without_remarks(body: Rows, above: Head, dates: int) -> Rows:
    """Drops blank rows, repeated headers, comments and footers, but never a close."""
    texts, of_row = distinct(body.column(dates))
    is_dated = matches(texts, _PLAIN_DATE).copy()
    is_dated[~is_dated] = list(map(looks_like_date, texts.filter(~is_dated).to_pylist()))
    if (keep := is_dated[of_row]).all():
        return body
    last = np.flatnonzero(keep).max(initial=-1)
    for row, cells in zip(np.flatnonzero(~keep), body[~keep].texts(), strict=True):
        is_live = last >= 0 and not 0 < row < last and _LIVE_QUOTE.fullmatch(cells[dates])
        if any(cells) and cells not in above and not is_live:
            keep[row] = _may_hold_prices(cells, dates, row > last >= 0)
    return body[keep]


def _may_hold_prices(cells: Sequence[str], dates: int, is_footer: bool) -> bool:
    """Of a row without a date. If so it is kept, to be refused by its line."""
    first, others = next(filter(None, cells)), _others(cells, dates)
    if COMMENT.match(first):
        return False
    if any(map(looks_like_number, others)):
        return not (is_footer and _SUMMARY.match(first))
    if is_footer:
        return bool(re.fullmatch(r"\d[\W\dTZ]*", first))  # Cut off, or with another separator.
    # Amid the rows, other names over the columns would change their meaning.
    return bool(cells[dates] and others) or len(re.findall(r"\d+", first)) > 2


def _check_widths(body: Rows, header: Rows, reading: Reading) -> None:
    """A cell too many or too few moves prices under other names."""
    if body.widths is None or header.widths is None or not len(body):
        return
    width, last = header.widths[0], max(c for c, name in enumerate(header.texts()[0]) if name)
    is_long = body.widths > max(width, np.bincount(body.widths).argmax())
    is_long |= body.is_filled(range(width, body.table.num_columns))
    is_short = body.widths <= last
    # Some writers leave off the empty cells at the end of a row. Then no row ends in one.
    if is_short.sum() > 1 and body[~is_short].is_filled([last]).all():
        cause = f"{body.place(int(is_short.argmax()))}: this and other rows have fewer cells"
        reading.notices.append(f"{cause} than the header. Their last ones are taken to be empty.")
        is_short[:] = False
    for row in np.flatnonzero(is_long | is_short)[:1]:
        advice = "Put quotes around a cell that holds the separator" if is_long[row] else "Mend it"
        cause = f"{body.widths[row]} cells, but the header on line {header.lines[0]} has {width}"
        raise InputError(f"{body.place(row)}: {cause}. {advice}.")
