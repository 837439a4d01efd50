"""Works out which columns of a sheet hold which asset's prices."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from sb3x.errors import InputError
from sb3x.prices import names
from sb3x.prices.levels import fields_and_assets, is_price
from sb3x.prices.options import Reading
from sb3x.prices.sheet import Sheet, matches, named
from sb3x.prices.values import has_values, is_remark


@dataclass(frozen=True)
class Layout:
    columns: dict[int, str]
    """The columns to read. In a long table, their names are those of fields."""
    ticker_column: int | None = None
    other_fields: list[int] = field(default_factory=list)
    is_quote: bool = False
    """Whether it is one asset's, and named after its file."""


def find_layout(sheet: Sheet, ticker: str, in_folder: bool, reading: Reading) -> Layout:
    """`ticker` is the name of the file."""
    columns = _value_columns(sheet)
    if not columns:
        raise InputError(f"{sheet.body.source} has no {reading.subject}s, only dates.")
    if pairs := fields_and_assets(sheet, columns, reading):
        return _by_field_and_asset(sheet, pairs, reading)

    labels = [sheet.names[column] for column in columns]
    ticker_column = _ticker_column(sheet, columns, reading)
    if ticker_column is None and not _is_quote(labels, in_folder, reading):
        wanted = [column for column in columns if reading.wants(sheet.names[column])]
        # With none wanted, all are read, for the message that names the nearest.
        return Layout(_named_columns(sheet, wanted or columns, reading))
    columns = [column for column in columns if column != ticker_column]
    if ticker_column is not None and reading.subject == "feature":
        return Layout(_named_columns(sheet, columns, reading), ticker_column)
    price = _price_column(sheet, {column: sheet.names[column] for column in columns}, reading)
    fields = [c for c in columns if c != price and names.fold(sheet.names[c]) in names.FIELDS]
    if ticker_column is None:
        return Layout({price: ticker}, None, fields, is_quote=True)
    return Layout({price: sheet.names[price]}, ticker_column, fields)


def time_column(sheet: Sheet) -> int | None:
    """A column with the time of day, beside that of the dates."""
    for column in names.find(sheet.names, names.TIMES):
        first = sheet.body[:1].column(column).cast(pa.string())
        if column != sheet.date_column and matches(first, r"^(\d\d?:\d\d.*|\d{6})$").all():
            return column
    return None


def _value_columns(sheet: Sheet) -> list[int]:
    """All but the dates, the row numbers that pandas writes, and empty margins."""

    def is_filler(column: int) -> bool:
        label, labels = sheet.names[column], [row[column] for row in sheet.header]
        is_unnamed = label.startswith("Unnamed: ")
        # Over its row numbers, pandas names the levels of the header.
        names_levels = column == 0 and len(labels) > 1 and names.find(labels, names.TICKERS)
        if not (is_unnamed or names_levels or names.fold(label) in names.ROW_NUMBERS):
            return False
        cells = sheet.body.column(column).cast(pa.string()).fill_null("")
        if not matches(cells, ".").any():
            return is_unnamed or not any(labels)
        is_counter = column < sheet.date_column and matches(cells, r"^(0|[1-9]\d*)$").all()
        is_ticker = names.find([label], names.TICKERS) and len(cells.unique()) < len(cells)
        return bool(is_counter and not is_ticker)

    taken = (sheet.date_column, time_column(sheet))
    return [c for c in range(len(sheet.names)) if c not in taken and not is_filler(c)]


def _by_field_and_asset(
    sheet: Sheet, pairs: dict[int, tuple[str, str]], reading: Reading
) -> Layout:
    if reading.subject == "feature":
        return Layout(
            _distinct(sheet, {c: f"{asset}:{name}" for c, (name, asset) in pairs.items()})
        )
    fields: dict[str, dict[int, str]] = {}
    for column, (label, asset) in pairs.items():
        fields.setdefault(asset, {})[column] = label
    for asset, own in list(fields.items()):
        if all(is_remark(sheet.body.column(column), reading) for column in own):
            _note_remark(sheet, asset, reading)
            del fields[asset]
        elif not asset:
            raise InputError(f"{sheet.header_place}: column {min(own) + 1} has no ticker.")
    if not fields:
        raise InputError(f"{sheet.body.source} has no prices: no column has a number.")
    wanted = [asset for asset in fields if reading.wants(asset)] or list(fields)
    chosen = {_price_column(sheet, fields[a], reading): a for a in wanted}
    return Layout(chosen, other_fields=[column for column in pairs if column not in chosen])


def _is_quote(labels: Sequence[str], in_folder: bool, reading: Reading) -> bool:
    """Whether the columns are the fields of one asset. OPEN and LOW are also tickers."""
    if reading.options.price_column is not None:
        return True
    keys = [names.fold(label) for label in labels]
    fields = [key for key in keys if key in names.FIELDS]
    has_price = any(key in names.PRICES for key in keys)
    if in_folder and has_price and (len(keys) == 1 or any(key in names.CLOSES for key in keys)):
        return True
    if reading.subject == "feature" or len(fields) < 2:
        return False
    is_mostly_fields = 2 * len(fields) >= len(keys) and (
        len(fields) > 2 or (has_price and fields == keys)
    )
    return is_mostly_fields or any(key in names.CLOSES for key in keys)


def _ticker_column(sheet: Sheet, columns: list[int], reading: Reading) -> int | None:
    """The column of a long table that says whose each row is."""
    if reading.options.ticker_column is not None:
        return named(
            sheet.names, reading.options.ticker_column, sheet.header_place, "ticker_column"
        )
    has_price = any(is_price(sheet.names[column], reading) for column in columns)
    dates = sheet.body.column(sheet.date_column)
    dates_repeat = pc.count_distinct(dates).as_py() <= 0.9 * len(dates)
    for column in names.find(sheet.names, names.TICKERS):
        is_candidate = column in columns and len(columns) > 1 and (has_price or dates_repeat)
        if is_candidate and _holds_tickers(sheet, column, dates_repeat):
            return _steady_id(sheet, column, reading)
    if not dates_repeat or not (has_price or len(columns) == 2):
        return None
    words = [column for column in columns if is_remark(sheet.body.column(column), reading)]
    words = [c for c in words if pc.count_distinct(sheet.body.column(c)).as_py() > 1]
    if len(words) > 1:
        raise InputError(
            f"{sheet.header_place}: dates repeat, but it is ambiguous which column names the "
            f"asset. To say, {reading.hint(ticker_column=sheet.names[words[0]])}."
        )
    return words[0] if words else None


def _holds_tickers(sheet: Sheet, column: int, dates_repeat: bool) -> bool:
    """SYM and TIC are tickers themselves, and then stand over prices."""
    if names.fold(sheet.names[column]) in ("ticker", "symbol", "permno"):
        return True
    cells = sheet.body.column(column).unique().cast(pa.string()).drop_null()
    if not matches(cells, ".").any() or matches(cells, r"^\W?[\d.,]*[.,]\d+$").mean() > 0.5:
        return False
    return dates_repeat or not matches(cells[1:], r"^\d+$").any()


def _steady_id(sheet: Sheet, ticker: int, reading: Reading) -> int:
    """CRSP's tickers change and are used again. Its PERMNO is not."""
    for permno in names.find(sheet.names, ("permno",)):
        both = pa.table({"a": sheet.body.column(ticker), "b": sheet.body.column(permno)})
        pairs = both.group_by(["a", "b"], use_threads=False).aggregate([])
        if any(pc.count_distinct(ids).as_py() < len(pairs) for ids in pairs.columns):
            reading.notices.append(
                f"{sheet.body.source}: assets are named by {sheet.names[permno]}, since tickers "
                f"change or are shared. To use those, "
                f"{reading.hint(ticker_column=sheet.names[ticker])}."
            )
            return permno
    return ticker


def _price_column(sheet: Sheet, fields: dict[int, str], reading: Reading) -> int:
    """Among one asset's fields, the adjusted close if it has one."""
    columns, labels = list(fields), list(fields.values())
    if (given := reading.options.price_column) is not None:
        return columns[named(labels, given, sheet.header_place, "price_column")]
    ranked = [columns[position] for position in names.find(labels, names.PRICES)]
    if not ranked:
        ranked = [c for c in columns if not is_remark(sheet.body.column(c), reading)]
        if len(ranked) != 1 or names.fold(fields[ranked[0]]) in names.FIELDS:
            raise InputError(
                f"{sheet.header_place}: {labels} are fields of a quote, and none is a close. To "
                f"choose one, {reading.hint(price_column=fields[(ranked or columns)[0]])}."
            )
    best = next((c for c in ranked if has_values(sheet.body.column(c), reading)), ranked[0])
    _distinct(sheet, {c: fields[c] for c in ranked if fields[c] == fields[best]})
    return best


def _named_columns(sheet: Sheet, columns: list[int], reading: Reading) -> dict[int, str]:
    chosen: dict[int, str] = {}
    for column in columns:
        name = sheet.names[column]
        if is_remark(sheet.body.column(column), reading):
            _note_remark(sheet, name, reading)
        elif not name:
            raise InputError(f"{sheet.header_place}: column {column + 1} has no name.")
        else:
            chosen[column] = name
    if not chosen:
        raise InputError(f"{sheet.body.source} has no {reading.subject}s: no column has a number.")
    return _distinct(sheet, chosen)


def _note_remark(sheet: Sheet, name: str, reading: Reading) -> None:
    reading.notices.append(
        f"{sheet.body.source}: the column {name!r} holds no numbers, and is left out."
    )


def _distinct(sheet: Sheet, columns: dict[int, str]) -> dict[int, str]:
    name, count = Counter(columns.values()).most_common(1)[0]
    if count > 1:
        raise InputError(f"{sheet.header_place}: {count} columns are named {name!r}.")
    return columns
