"""Reads cells as numbers, with one decimal mark for the whole table."""

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sb3x.errors import InputError
from sb3x.prices.options import Reading
from sb3x.prices.sheet import BLANKS, is_text, matches

_MISSING = (
    *("", "-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "?", "\\n", "na", "n/a", "n.a."),
    *("n.a", "<na>", "nan", "-nan", "nat", "null", "(null)", "none", "nil", "missing", "(blank)"),
    *("no data", "not available", "nd", "n.d.", "n/d", "k.a.", "k. a.", "n.v.", "n/v", "#na"),
    *("#n/a", "#n/a n/a", "#nv", "#n/d", "#n/b", "#value!", "#wert!", "#valeur!", "#ref!"),
    *("#div/0!", "#num!", "#null!"),
)
_SIGNS = "$€£¥₹₩₽₺₪₿¢"
_CODES = (
    "USD|EUR|GBP|GBp|GBX|JPY|CHF|CAD|AUD|NZD|HKD|SGD|CNY|RMB|INR|KRW|SEK|NOK|DKK|PLN|CZK|HUF|BRL"
    r"|MXN|ZAR|TRY|RUB|USDT|S?Fr\.?|[Kk]r\.?|Rs\.?|zł|Kč|円|元"
)
_CURRENCY = rf"(?:[A-Z]{{0,2}}[{_SIGNS}]|{_CODES})"
_GROUPING = " '\u2019\xa0\u202f\u2009_"
_LOOSE = re.compile(
    rf"[-+\u2212(']?{_CURRENCY}?\s*-?[.,]?\d[\d.,{_GROUPING}]*(?:[eE][-+]?\d+)?\)?"
    rf"\s*(?:{_CURRENCY}|%)?"
)
_STARTS_AS_NUMBER = rf"^\W*{_CURRENCY}?\W*\d|^[-+]?(?i:inf)$"
MOST_NA_VALUES = 5
_PERCENT = "percent_returns"
_OTHER_MARK = {".": ",", ",": "."}

CellPlace = Callable[[int, int], tuple[str, str]]
"""From a row and a column, where the cell is and the name that it stands under."""


def looks_like_number(text: str) -> bool:
    return bool(_LOOSE.fullmatch(text))


def is_remark(cells: pa.Array, reading: Reading) -> bool:
    """Whether a column has words, and nothing that starts like a number."""
    if not is_text(cells):
        return pa.types.is_temporal(cells.type)
    if len(cells) and looks_like_number(cells[-1].as_py()):
        return False
    return has_values(cells, reading) and not matches(cells, _STARTS_AS_NUMBER).any()


def has_values(cells: pa.Array, reading: Reading) -> bool:
    if not is_text(cells):
        return cells.null_count < len(cells)
    return any(_bare(part, reading).null_count < len(part) for part in (cells[-1:], cells))


def read_values(
    columns: Sequence[pa.Array], place: CellPlace, reading: Reading, beside: Iterable[pa.Array] = ()
) -> np.ndarray:
    """`[row, column]`. The cells `beside` are not read, but may show the decimal mark."""
    values = np.empty((len(columns[0]), len(columns)), order="F")
    texts = [position for position, cells in enumerate(columns) if is_text(cells)]
    for position in set(range(len(columns))).difference(texts):
        values[:, position] = columns[position].cast(pa.float64(), safe=False).to_numpy()
    cells = _joined(columns)

    def quote(flat: int) -> str:
        where, name = place(flat % len(values), texts[flat // len(values)])
        return f"{where}: {cells[flat].as_py()!r} under {name}"

    if texts:
        values[:, texts] = _parse(cells, quote, reading, beside).reshape(len(texts), -1).T
    for spelling in reading.options.na_values:
        with contextlib.suppress(ValueError):
            values[values == float(spelling)] = np.nan
    return values


def _joined(columns: Iterable[pa.ChunkedArray]) -> pa.ChunkedArray:
    return pa.chunked_array([part for c in columns if is_text(c) for part in c.chunks], pa.string())


def _bare(cells: pa.ChunkedArray, reading: Reading) -> pa.ChunkedArray:
    """Without currency signs, and null where there is no value."""
    cells = pc.utf8_trim(cells, BLANKS + _SIGNS + "'")
    given = (text.strip(_SIGNS).lower() for text in reading.options.na_values)
    lower = pc.utf8_lower if reading.options.na_values else pc.ascii_lower
    return pc.if_else(pc.is_in(lower(cells), pa.array([*_MISSING, *given])), None, cells)


def _parse(
    cells: pa.ChunkedArray,
    quote: Callable[[int], str],
    reading: Reading,
    beside: Iterable[pa.Array],
) -> np.ndarray:
    written = cells = _bare(cells, reading)
    sample = cells.drop_null()[:200]
    # The quick way, if all are like 1234.56 and some cannot have a point for thousands.
    if reading.options.decimal != "," and _shows(sample, "."):
        with contextlib.suppress(pa.ArrowInvalid):
            sample.cast(pa.float64())  # A cast that fails is slow, so a few cells go first.
            numbers = cells.cast(pa.float64()).to_numpy()
            reading.show("decimal", ".")
            return numbers

    scale: np.ndarray | float = 1.0
    if matches(cells, r"[^-\d., ]").any():
        cells = pc.replace_substring(cells, "\u2212", "-")
        cells = pc.replace_substring_regex(cells, r"^\((.*)\)$", r"-\1")
        cells = pc.replace_substring_regex(cells, rf"^(-?){_CURRENCY} ?|{_CURRENCY}$", r"\1")
        cells = _bare(cells, reading)
        if reading.subject == "feature" or reading.options.values != "prices":
            scale = np.where(matches(cells, "%$") & (reading.options.values != _PERCENT), 100, 1)
            cells = pc.utf8_rtrim(cells, BLANKS + "%")
    shown = [mark for mark in ".," if _shows(cells[:200], mark)]
    fits = {mark: _fits(cells, mark) for mark in reading.options.decimal or shown or ".,"}
    decimal = max(fits, key=lambda mark: fits[mark].sum())
    if not fits[decimal].all():
        wrong, cause = written.filter(~fits[decimal]).unique(), quote(int(fits[decimal].argmin()))
        if _fits(wrong[:1], _OTHER_MARK[decimal]).all():
            raise InputError(f"{cause} does not have the decimal mark {decimal!r}. Mend it.")
        if reading.subject == "price" and matches(wrong, r"\d\s*%$").all():
            raise reading.refusal(f"{cause} is no price", "If these are returns", values=_PERCENT)
        if len(wrong) > MOST_NA_VALUES:
            raise InputError(f"{cause} is not a number, such as 1234.56. Mend it, and its like.")
        missing = [*reading.options.na_values, *wrong.to_pylist()]
        raise reading.refusal(f"{cause} is not a number", "If there is none", na_values=missing)
    if len(fits) == 1 or not fits[_OTHER_MARK[decimal]].all():
        reading.show("decimal", decimal)
    elif (is_marked := matches(cells, "[.,]")).any():
        flat = int(is_marked.argmax())
        decimal = _settled("," if "," in cells[flat].as_py() else ".", quote(flat), reading, beside)
    cells = pc.replace_substring(cells, _OTHER_MARK[decimal], "")
    if matches(cells, f"[{_GROUPING}]").any():
        cells = pc.replace_substring_regex(cells, f"[{_GROUPING}]", "")
    return pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy() / scale


def _fits(cells: pa.ChunkedArray, decimal: str) -> np.ndarray:
    """Thousands come in threes, or in India's twos and a three."""
    gap = f"[{_GROUPING}{_OTHER_MARK[decimal]}]"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|[1-9]\d?(?:{gap}\d\d)+{gap}\d{{3}}"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    number = rf"^[-+]?(?:(?:{digits})(?:[eE][-+]?\d+)?|(?i:inf|infinity))$"
    return np.asarray(pc.match_substring_regex(cells, number).fill_null(True))


def _shows(cells: pa.ChunkedArray, decimal: str) -> bool:
    """Whether some cell is a number with this decimal mark only."""
    return bool((_fits(cells, decimal) & ~_fits(cells, _OTHER_MARK[decimal])).any())


def _settled(mark: str, cell: str, reading: Reading, beside: Iterable[pa.Array]) -> str:
    """The decimal mark of cells that are all like 1,234, or all like 1.234."""
    nearby = _bare(_joined(beside), reading)
    if len(shown := [decimal for decimal in ".," if _shows(nearby, decimal)]) == 1:
        return reading.show("decimal", shown[0])
    cause = f"{cell} is ambiguous, and no other cell shows if {mark!r} marks decimals or thousands"
    case = f"If thousands, set decimal to {_OTHER_MARK[mark]!r}. If decimals"
    doubt = reading.advice(cause, case, decimal=mark)
    # 1.234 is a plain number first of all, unless the other files use decimal commas.
    if mark == "," or not reading.is_second_pass or reading.shown["decimal"] == {","}:
        return reading.settle("decimal", doubt)
    if ";" in reading.shown["sep"]:
        reading.notices.append(f"{doubt} It was read as decimals.")
    return "."
