"""Works out which columns of a sheet hold which asset's prices."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from sb3x.errors import InputError
from sb3x.prices import names
from sb3x.prices.levels import is_price, joined_levels, two_levels
from sb3x.prices.options import Reading
from sb3x.prices.sheet import Sheet, matches, named
from sb3x.prices.values import has_values, is_remark


@dataclass(frozen=True)
class Layout:
    columns: dict[int, str]
    """The columns to read. In a long table, their names are those of fields."""
    ticker_column: int | None = None
    fields: dict[str, dict[int, str]] = field(default_factory=dict)
    """By each of those names, all the fields that its price was chosen from."""
    is_quote: bool = False
    """Whether it is one asset's, and named after its file."""


def find_layout(sheet: Sheet, ticker: str, in_folder: bool, reading: Reading) -> Layout:
    """`ticker` is the name of the file."""
    taken = (sheet.date_column, time_column(sheet))
    columns = [c for c in range(len(sheet.names)) if c not in taken and not _is_filler(sheet, c)]
    if not columns:
        raise InputError(f"{sheet.body.source} has no {reading.subject}s, only dates.")
    pairs = two_levels(sheet, columns, reading) or joined_levels(sheet, columns, reading)
    if pairs and reading.subject == "feature":
        return Layout(_numeric(sheet, {c: f"{a}:{f}" for c, (f, a) in pairs.items()}, reading))
    if pairs:
        fields: dict[str, dict[int, str]] = defaultdict(dict)
        for column, (label, asset) in pairs.items():
            fields[asset][column] = label
        chosen = {_price_column(sheet, fields[a], reading): a for a in _wanted(fields, reading)}
        return Layout(_numeric(sheet, chosen, reading), None, fields)

    tickers = _ticker_column(sheet, columns, reading)
    filters = names.find(sheet.names, list(map(names.fold, reading.options.where or ())))
    labels = {c: sheet.names[c] for c in columns if c != tickers and c not in filters}
    if tickers is None and not _is_quote(sheet, labels, in_folder, reading):
        wanted = set(_wanted(labels.values(), reading))
        return Layout(_numeric(sheet, {c: n for c, n in labels.items() if n in wanted}, reading))
    if tickers is not None and reading.subject == "feature":
        return Layout(_numeric(sheet, labels, reading), tickers)
    price = _price_column(sheet, labels, reading)
    return Layout({price: ticker}, tickers, {ticker: labels}, is_quote=tickers is None)


def time_column(sheet: Sheet) -> int | None:
    """A column with the time of day, beside that of the dates."""
    others = [c for c in names.find(sheet.names, names.TIMES) if c != sheet.date_column]
    first = sheet.body[:1]
    return next((c for c in others if matches(first.text(c), r"^(\d\d?:\d\d|\d{6}$)").all()), None)


def _wanted(assets: Collection[str], reading: Reading) -> Collection[str]:
    """By the option `columns`. If that has none of them, all are read, to name the nearest."""
    wanted = {name.casefold() for name in reading.options.columns}
    return [name for name in assets if name.casefold() in wanted] or assets


def _is_filler(sheet: Sheet, column: int) -> bool:
    """The row numbers that pandas writes, or an empty margin."""
    label, labels = sheet.names[column], [row[column] for row in sheet.header]
    is_unnamed = label.startswith("Unnamed: ")
    # Over its row numbers, pandas names the levels of the header.
    names_levels = column == 0 and len(labels) > 1 and names.find(labels, names.TICKERS)
    if not (is_unnamed or names_levels or names.fold(label) in names.ROW_NUMBERS):
        return False
    if not matches(cells := sheet.body.text(column), ".").any():
        return is_unnamed or not any(labels)
    is_ticker = names.fold(label) in names.TICKERS and len(cells.unique()) < len(cells)
    return column < sheet.date_column and not is_ticker and all(matches(cells, r"^(0|[1-9]\d*)$"))


def _is_quote(sheet: Sheet, labels: dict[int, str], in_folder: bool, reading: Reading) -> bool:
    """Whether the columns are the fields of one asset. OPEN and LOW are also tickers."""
    keys = list(map(names.fold, labels.values()))
    has_price, has_close = names.find(keys, names.PRICES), names.find(keys, names.CLOSES)
    if reading.options.price_column or (in_folder and has_close):
        return True
    if in_folder and len(keys) == 1 and names.find(keys, _price_names(reading)):
        return True
    if reading.subject == "feature":
        return False
    fields, sizes = sum(k in names.FIELDS for k in keys), set(filter(names.SIZES.search, keys))
    numeric = sum(not is_remark(sheet.body.column(column), reading) for column in labels)
    return bool(
        ((has_close or "price" in keys) and max(fields, numeric) > 1)
        or (has_price and (sizes or fields == len(keys) > 1))
        or 1 < len(sizes) < len(keys)
        or (fields > 2 and 2 * fields >= len(keys))
    )


def _ticker_column(sheet: Sheet, columns: list[int], reading: Reading) -> int | None:
    """The column of a long table that says whose each row is."""
    body, place = sheet.body, sheet.header_place
    if reading.options.ticker_column is not None:
        return named(sheet.names, reading.options.ticker_column, place, "ticker_column")
    has_price = any(is_price(sheet.names[column], reading) for column in columns)
    dates_repeat = len(body.column(sheet.date_column).unique()) <= 0.9 * len(body)
    is_possible = len(columns) > 1 and (has_price or dates_repeat or reading.options.where)
    for column in names.find(sheet.names, names.TICKERS) if is_possible else ():
        if column in columns and _holds_tickers(sheet, column, dates_repeat):
            return _steady_id(sheet, column, reading)
    if not dates_repeat or not (has_price or len(columns) == 2):
        return None
    varied = [c for c in columns if len(body.column(c).unique()) > 1]
    codes = [c for c in varied if matches(body.text(c), r"^\d+\.?[A-Z]{2}|^\d+\.[A-Z]").all()]
    words = [c for c in varied if is_remark(body.column(c), reading)] or codes
    if len(words) > 1:
        cause = f"{place}: dates repeat, but it is ambiguous which column names the asset"
        raise reading.refusal(cause, "To say", ticker_column=sheet.names[words[0]])
    return words[0] if words else None


def _holds_tickers(sheet: Sheet, column: int, dates_repeat: bool) -> bool:
    """SYM and TIC are tickers themselves, and then stand over prices."""
    if names.fold(sheet.names[column]) in ("ticker", "symbol", "permno"):
        return True
    cells = sheet.body.text(column).unique()
    if not matches(cells, ".").any() or matches(cells, r"^\W?[\d.,]*[.,]\d+$").mean() > 0.5:
        return False
    return dates_repeat or not matches(cells[1:], r"^\d+$").any()


def _steady_id(sheet: Sheet, ticker: int, reading: Reading) -> int:
    """CRSP's tickers change and are used again. Its PERMNO is not."""
    for permno in set(names.find(sheet.names, ["permno"])) - {ticker}:
        both = sheet.body.table.select([ticker, permno])
        pairs = both.group_by(both.column_names, use_threads=False).aggregate([])
        if any(len(ids.unique()) < len(pairs) for ids in pairs.columns):
            cause = f"{sheet.body.source}: tickers change or are shared, so PERMNO names the assets"
            notice = reading.advice(cause, "To use tickers", ticker_column=sheet.names[ticker])
            reading.notices.append(notice)
            return permno
    return ticker


def _price_names(reading: Reading) -> tuple[str, ...]:
    return names.PRICES if reading.options.values == "prices" else names.RETURNS + names.PRICES


def _price_column(sheet: Sheet, fields: dict[int, str], reading: Reading) -> int:
    """Among one asset's fields, the adjusted close if it has one."""
    columns, labels, place = list(fields), list(fields.values()), sheet.header_place
    if (given := reading.options.price_column) is not None:
        return columns[named(labels, given, place, "price_column")]
    ranked = [columns[position] for position in names.find(labels, _price_names(reading))]
    if not ranked:
        numeric = [c for c in columns if not is_remark(sheet.body.column(c), reading)]
        ranked = [c for c in numeric if not names.SIZES.search(names.fold(fields[c]))] or numeric
        if len(ranked) > 1 or (ranked and names.fold(fields[ranked[0]]) in names.FIELDS):
            cause = f"{place}: {labels} are fields of a quote, and none is a close"
            raise reading.refusal(cause, "To choose one", price_column=fields[ranked[0]])
    filled = (column for column in ranked if has_values(sheet.body.column(column), reading))
    best = next(filled, (ranked or columns)[0])
    if labels.count(fields[best]) > 1:
        raise InputError(
            f"{place}: {labels.count(fields[best])} columns are named {fields[best]!r}."
        )
    return best


def _numeric(sheet: Sheet, labels: dict[int, str], reading: Reading) -> dict[int, str]:
    """The columns that hold numbers, each of which needs a name of its own."""
    kept, source = {}, sheet.body.source
    for column, name in labels.items():
        if is_remark(sheet.body.column(column), reading):
            reading.notices.append(f"{source}: {name!r} holds no numbers, and is left out.")
        elif not name:
            raise InputError(f"{sheet.header_place}: column {column + 1} has no name.")
        else:
            kept[column] = name
    if not kept:
        raise InputError(f"{source} has no {reading.subject}s: no column has a number.")
    name, count = Counter(kept.values()).most_common(1)[0]
    if count > 1:
        raise InputError(f"{sheet.header_place}: {count} columns are named {name!r}.")
    return kept
