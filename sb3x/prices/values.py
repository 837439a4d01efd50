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
_SAMPLE = 200

CellPlace = Callable[[int, int], tuple[str, str]]
"""From a row and a column, where the cell is and the name that it stands under."""
_Quote = Callable[[int], tuple[str, str, str]]
"""The same and the cell's text, from its position in the columns laid end to end."""


def _number(decimal: str) -> str:
    """Thousands in threes, or in India's twos and a three."""
    marks = _GROUPING + ("," if decimal == "." else ".")
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+|[1-9]\d?(?:[{marks}]\d\d)+[{marks}]\d{{3}}"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return rf"^[-+]?(?:(?:{digits})(?:[eE][-+]?\d+)?|(?i:inf|infinity))$"


_NUMBERS = {decimal: _number(decimal) for decimal in ".,"}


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
    for position, cells in enumerate(columns):
        if not is_text(cells):
            values[:, position] = cells.cast(pa.float64(), safe=False).to_numpy(False)
    if texts:
        cells = pa.chunked_array([columns[position] for position in texts])

        def quote(flat: int) -> tuple[str, str, str]:
            column, row = divmod(flat, len(values))
            return *place(row, texts[column]), cells[flat].as_py()

        numbers = _parse(cells, quote, reading, filter(is_text, beside))
        values[:, texts] = numbers.reshape(len(texts), -1).T
    for spelling in reading.options.na_values:
        with contextlib.suppress(ValueError):
            values[values == float(spelling)] = np.nan
    return values


def _bare(cells: pa.ChunkedArray, reading: Reading) -> pa.ChunkedArray:
    """Without currency signs, and null where there is no value."""
    cells = pc.utf8_trim(cells, BLANKS + _SIGNS + "'")
    spellings = pa.array([*_MISSING, *(text.lower() for text in reading.options.na_values)])
    lower = pc.utf8_lower if reading.options.na_values else pc.ascii_lower
    return pc.if_else(pc.is_in(lower(cells), spellings), pa.scalar(None, pa.string()), cells)


def _parse(
    cells: pa.ChunkedArray, quote: _Quote, reading: Reading, beside: Iterable[pa.Array]
) -> np.ndarray:
    cells = _bare(cells, reading)
    if reading.options.decimal != "," and (numbers := _plain_numbers(cells)) is not None:
        reading.show("decimal", ".")
        return numbers

    scale: np.ndarray | float = 1.0
    if pc.any(pc.match_substring_regex(cells, r"[^-\d., ]")).as_py():
        cells = pc.replace_substring(cells, "\u2212", "-")
        cells = pc.replace_substring_regex(cells, r"^\((.*)\)$", r"-\1")
        cells = _bare(
            pc.replace_substring_regex(cells, rf"^(-?){_CURRENCY} ?|{_CURRENCY}$", r"\1"), reading
        )
        if reading.subject == "feature":
            scale = np.where(pc.ends_with(cells, "%").fill_null(False), 100.0, 1.0)
            cells = pc.utf8_rtrim(cells, BLANKS + "%")
    decimal = _decimal_mark(cells, quote, reading, beside)
    cells = pc.replace_substring(cells, "," if decimal == "." else ".", "")
    if pc.any(pc.match_substring_regex(cells, f"[{_GROUPING}]")).as_py():
        cells = pc.replace_substring_regex(cells, f"[{_GROUPING}]", "")
    return pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy() / scale


def _plain_numbers(cells: pa.ChunkedArray) -> np.ndarray | None:
    """The quick way, if all are like 1234.56 and some cannot have a point for thousands."""
    sample = cells[:_SAMPLE]
    if sample.null_count:
        sample = cells.drop_null()[:_SAMPLE]
    try:
        sample.cast(pa.float64())  # A cast that fails is slow, so a few cells go first.
        numbers = cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    if _shows(sample, "."):
        return numbers
    outside = numbers[(numbers < 1) | (numbers > 1000)]
    return numbers if (outside != outside.round()).any() else None


def _fits(cells: pa.ChunkedArray, decimal: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, _NUMBERS[decimal]).fill_null(True))


def _shows(cells: pa.ChunkedArray, decimal: str) -> bool:
    """Whether some cell is a number with this decimal mark only."""
    other = "," if decimal == "." else "."
    return bool((_fits(cells, decimal) & ~_fits(cells, other)).any())


def _decimal_mark(
    cells: pa.ChunkedArray, quote: _Quote, reading: Reading, beside: Iterable[pa.Array]
) -> str:
    given = reading.options.decimal
    fits = {decimal: _fits(cells, decimal) for decimal in given or ".,"}
    fitting = [decimal for decimal in fits if fits[decimal].all()]
    if len(fitting) == 1:
        return reading.show("decimal", fitting[0])
    if not fitting:
        decimal = max(fits, key=lambda mark: fits[mark].sum())
        flat = int(fits[decimal].argmin())
        where, name, text = quote(flat)
        if _fits(cells[flat : flat + 1], "," if decimal == "." else ".").all():
            source = "the option decimal says" if given else "most cells have"
            raise InputError(
                f"{where}: {text!r} under {name} does not have {decimal!r} as its decimal mark, "
                f"as {source}."
            )
        raise InputError(
            f"{where}: {text!r} under {name} is not a number, such as 1234.56. If it means that "
            f"there is none, {reading.hint(na_values=[text])}."
        )

    is_marked = np.asarray(pc.match_substring_regex(cells, "[.,]").fill_null(False))
    if not is_marked.any():
        return "."
    nearby = _bare(pa.chunked_array(list(beside), pa.string()), reading)
    shown = [decimal for decimal in ".," if _shows(nearby, decimal)]
    if len(shown) == 1:
        return reading.show("decimal", shown[0])
    where, name, text = quote(int(is_marked.argmax()))
    mark = "," if "," in text else "."
    doubt = (
        f"{where}: {text!r} under {name} is ambiguous, and no other cell shows whether {mark!r} "
        f"marks decimals or thousands. If decimals, {reading.hint(decimal=mark)}; if not, "
        f"decimal={'.' if mark == ',' else ','!r}."
    )
    if mark == "," or not reading.is_second_pass:
        return reading.settle("decimal", doubt)
    # 1.234 is a plain number first of all, unless the other files use decimal commas.
    if reading.shown.get("decimal") == {","}:
        return ","
    if ";" in reading.shown.get("sep", ()):
        reading.notices.append(f"{doubt} It was read as decimals.")
    return "."
