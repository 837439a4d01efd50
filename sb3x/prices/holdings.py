"""Reads what someone holds: a broker's export, or a typed list of assets and shares."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from sb3x.errors import InputError, notify
from sb3x.prices import names
from sb3x.prices.files import read_files, unpack
from sb3x.prices.header import COMMENT
from sb3x.prices.options import Options, Reading
from sb3x.prices.sheet import Rows, table_of
from sb3x.prices.text import read_text
from sb3x.prices.values import looks_like_number, read_values
from sb3x.prices.workbook import WORKBOOK_MAGIC, read_worksheets

__all__ = ["load_holdings"]

_ASSETS = (
    *("ticker", "symbol", "tickersymbol", "stocksymbol", "symbolcusip", "tradingsymbol", "kurzel"),
    *("financialinstrument", "instrumentcode", "securityid", *names.TICKERS, "holding", "holdings"),
    *("fund", "coin", "product", "wertpapier", "aktie", "titre", "valeur", "activo", "description"),
)
_SHARES = (
    *("shares", "quantity", "qty", "sharesheld", "quantityheld", "numberofshares", "noofshares"),
    *("numshares", "sharecount", "totalshares", "units", "unitsheld", "position", "pos", "stuck"),
    *("stueck", "stuckzahl", "stk", "anzahl", "menge", "bestand", "quantite", "cantidad", "aantal"),
    *("quantita", "quantidade", "antal", "数量", "holding", "holdings"),
)
_SIDES = ("side", "longshort", "ls", "direction", "positiontype")
_NOT_SHARES = re.compile(r"weight|percent|alloc|value|price|cost|amount|wert|kurs|[%$€£]", re.I)
_NOT_AN_ASSET = re.compile(
    r"(total|usd|eur|gbp|chf)?cash(andcashinvestments|cashinvestments|(and)?moneymarket|balance"
    r"|(and)?equivalents|available|usd|eur|gbp|chf)?|(grand|sub|account|portfolio|positions)?totals?"
    r"|total(value|portfolio|shares)|summe|gesamt(summe|wert)?|bargeld|liquidites?|pendingactivity"
    r"|usd|eur|gbp|chf"
)
_HEADING = re.compile(r"(?!(nan|inf|infinity|null|none)$)[^\W\d]{3}\D*", re.I)
_UNIT = re.compile(r"(?<=\d)\s*(shares?|stk\.?|stück)$", re.I)
_REMEDIES = {
    "decimal": "Write it without a thousands mark, or with a fourth decimal",
    "na_values": "Write the number of shares there",
    "encoding": "If its names look wrong, save it as UTF-8",
}
_EXPECTED = "Expected a row for each asset, under a header such as `Symbol,Shares`."


class _Reading(Reading):
    def advice(self, cause: str, case: str, **option: object) -> str:
        """There are no options to set, so the remedy is an edit."""
        return f"{cause}. {_REMEDIES[next(iter(option))]}."


def load_holdings(source: str | os.PathLike[str] | Mapping[str, float] | pd.Series) -> pd.Series:
    """Shares as floats by asset name, in the source's order. Negative shares are short positions.

    Several lots of one asset add up. A line of cash or of totals is left out, with a notice.

    :param source: a CSV or Excel file, with a header or with two columns and none; or a mapping
        or a Series of shares by asset.
    """
    reading = _Reading("holding", Options(), is_second_pass=True)
    if isinstance(source, Mapping | pd.Series):
        lots = _lots(_from_mapping(source), 0, 1, None, reading)
    elif isinstance(source, str | os.PathLike):
        lots = _from_file(Path(source).expanduser(), reading)
    else:
        kind = type(source).__name__
        raise InputError(f"holdings must be a path, a mapping or a Series, not {kind}.")
    for notice in reading.notices:
        notify(notice)
    # `aapl` and `AAPL` are one asset, under its first spelling.
    spelling = {names.asset_key(name): name for name in lots.index[::-1]}
    assets = pd.Index([spelling[names.asset_key(n)] for n in lots.index], dtype=str, name="asset")
    return lots.groupby(assets, sort=False).sum().rename("shares")


def _from_mapping(shares: Mapping[str, float] | pd.Series) -> Rows:
    pairs = list(shares.items())
    assets = pa.array([str(asset) for asset, _ in pairs], pa.string())
    # With an exponent, 1.234 cannot be taken for thousands.
    counts = [f"{n:.17e}" if isinstance(n, float | np.floating) else str(n) for _, n in pairs]
    table = table_of([assets, pa.array(counts, pa.string())])
    return Rows("holdings", table, np.arange(len(pairs)) + 1)


def _from_file(path: Path, reading: Reading) -> pd.Series:
    tables: list[Rows] = []
    for file, content in unpack(path, read_files(path)):
        if content.startswith(WORKBOOK_MAGIC):
            tables += read_worksheets(str(file), content, reading).values()
        else:
            tables.append(_typed_apart(read_text(str(file), content, reading), reading))
    headed = [rows for rows in tables if _header_row(rows.texts()) is not None]
    if len(tables := headed or tables) != 1:
        found = [rows.source for rows in tables]
        raise InputError(f"{path} must hold one table of holdings, but has {found or 'none'}.")
    rows, cells = tables[0], tables[0].texts()
    if (top := _header_row(cells)) is None:
        top, assets, shares = _two_columns(rows)
        return _lots(rows[top:], assets, shares, None, reading)
    header = cells[top]
    shares = names.find(header, _SHARES)[0]
    assets = next(column for column in names.find(header, _ASSETS) if column != shares)
    body = rows[np.array([row > top and other != header for row, other in enumerate(cells)])]
    width = max(column for column, name in enumerate(header) if name) + 1
    for row in np.flatnonzero(body.is_filled(range(width, len(header))))[:1]:
        advice = "Put quotes around a cell that holds the separator."
        raise InputError(f"{body.place(row)}: more cells than the header has. {advice}")
    return _lots(body, assets, shares, next(iter(names.find(header, _SIDES)), None), reading)


def _typed_apart(rows: Rows, reading: Reading) -> Rows:
    """Splits `AAPL: 10` and `AAPL = 10`, if most lines are like that."""
    separator = min(reading.shown["sep"])
    lines = [separator.join(filter(None, cells)) for cells in rows.texts()]
    pairs = [re.fullmatch(r"(?:[-*•] )?(.+?) ?[:=] ?([^:=]+)", line) for line in lines]
    if 2 * sum(bool(pair and _is_count(pair[2])) for pair in pairs) <= sum(map(bool, lines)):
        return rows
    cells = [pair.groups() if pair else (line, "") for pair, line in zip(pairs, lines, strict=True)]
    return Rows(
        rows.source, table_of(map(pa.array, zip(*cells, strict=True))), rows.lines, rows.widths
    )


def _header_row(rows: Sequence[Sequence[str]]) -> int | None:
    for row, cells in enumerate(rows):
        shares = names.find(cells, _SHARES)[:1]
        if shares and set(names.find(cells, _ASSETS)).difference(shares):
            return row
    return None


def _two_columns(rows: Rows) -> tuple[int, int, int]:
    """Without a known header: the first row, the column of assets, and that of shares."""
    cells = rows.texts()
    has_number = [any(map(_is_count, row)) and not _is_comment(row) for row in cells]
    counted = np.flatnonzero(has_number)
    columns = [c for c in range(len(cells[0])) if any(cells[row][c] for row in counted)]
    if len(columns) != 2:
        where = rows.place(counted[0]) if len(counted) else rows.source
        raise InputError(f"{where}: cannot tell the assets and their shares. {_EXPECTED}")
    top = int(counted[0])
    above = [cells[top - 1][column] for column in columns] if top else [""]
    # Tickers may be numbers too, and then come first.
    numbers = [sum(_is_count(cells[row][c]) for row in counted) for c in columns]
    assets, shares = columns[::-1] if numbers[0] > numbers[1] else columns
    if all(above) and _NOT_SHARES.search(label := cells[top - 1][shares]):
        advice = "If it does, name it Shares."
        raise InputError(f"{rows.place(top - 1)}: {label!r} may not count shares. {advice}")
    for row in counted.tolist() if not all(above) else ():
        if re.search(r"\s-?[\d.]+$", cells[row][assets]):  # `ALFA 1,200`, split at its comma.
            advice = "Put a colon after each asset, or a header above them."
            raise InputError(f"{rows.place(row)}: it is ambiguous where the name ends. {advice}")
    # A ticker whose shares are missing or mistyped is no header, and is refused by its line.
    while (
        top and re.search(r"^[^a-z ]+$", cells[top - 1][assets]) and not _is_comment(cells[top - 1])
    ):
        if _HEADING.fullmatch(cells[top - 1][shares]):
            break
        top -= 1
    return top, assets, shares


def _is_count(text: str) -> bool:
    return looks_like_number(_UNIT.sub("", text).removesuffix("-"))


def _is_comment(cells: Sequence[str]) -> bool:
    first = next(filter(None, cells), "#")
    return first == "#" or first.startswith("```") or bool(COMMENT.match(first))


def _lots(rows: Rows, assets: int, shares: int, side: int | None, reading: Reading) -> pd.Series:
    """The shares on each row that is of an asset."""
    keep, left_out = np.zeros(len(rows), bool), []
    for row, cells in enumerate(rows.texts()):
        filled = list(filter(None, cells))
        if _is_comment(cells):
            continue
        label = cells[assets] or next((c for c in filled if _is_cash_or_total(c)), "")
        if _is_cash_or_total(label):
            left_out.append(f"{label!r} ({rows.place(row).rpartition(', ')[2]})")
        elif not label and looks_like_number(cells[shares]):
            raise InputError(
                f"{rows.place(row)}: the asset is missing. Name it, or remove the row."
            )
        else:
            # A sentence is a footer, but a name lacks its shares.
            is_sentence = len(label.split()) > 3 or ":" in label
            keep[row] = bool(label) and (_is_count(cells[shares]) or not is_sentence)
    if left_out:
        reading.notices.append(f"{rows.source}: left out as cash or totals: {', '.join(left_out)}.")
    rows = rows[keep]
    held = [normalize("NFC", names.unwrap(name)) for name in rows.column(assets).to_pylist()]
    counts = _shares(rows, shares, held, reading) if held else np.zeros(0)
    if side is not None:
        is_short = [
            names.fold(cell) in ("short", "s", "sell") for cell in rows.text(side).to_pylist()
        ]
        counts = np.where(is_short, -np.abs(counts), counts)
    return pd.Series(counts, held)


def _is_cash_or_total(label: str) -> bool:
    return bool(_NOT_AN_ASSET.fullmatch(names.fold(label)))


def _shares(rows: Rows, column: int, held: list[str], reading: Reading) -> np.ndarray:
    texts = rows.column(column).to_pylist()
    for row, text in enumerate(texts):
        if re.search("[$€£¥]", text):
            raise InputError(f"{rows.place(row)}: {text!r} is money. Give {held[row]}'s shares.")
    if reading.shown["sep"] - {","}:
        reading.is_second_pass = False  # Here 1.200 is as likely to be 1,200 as 1.2.
    cells = pa.chunked_array([[re.sub(r"^(.*\d)-$", r"-\1", _UNIT.sub("", t)) for t in texts]])
    beside = (c for c in rows.table.columns if all(map(looks_like_number, c.to_pylist())))
    counts = read_values([cells], lambda row, _: (rows.place(row), held[row]), reading, beside)[
        :, 0
    ]
    for row in np.flatnonzero(~np.isfinite(counts))[:1]:
        cause = f"{held[row]} has no number of shares"
        raise InputError(f"{rows.place(row)}: {cause}. Write one, or remove the row.")
    return counts
