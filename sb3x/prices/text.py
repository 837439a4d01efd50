"""Splits delimited text into cells, and keeps each row's line number."""

import codecs
import csv
import io
import itertools
import json
import re
from collections import Counter

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sb3x.errors import InputError
from sb3x.prices import limits
from sb3x.prices.files import File
from sb3x.prices.options import Reading
from sb3x.prices.sheet import BLANKS, NoRows, Rows
from sb3x.prices.spellings import looks_like_date

_SEPARATORS = ",;\t|"
_SAMPLE_LINES = 100
_LINES_AT_EACH_END = 15
_SAMPLE_BYTES = 2**20
_BLOCK_BYTES = 2**24
_WESTERN = "cp1252"
# Three letters in a row that are not ASCII, or a byte that Western text has no use for.
_OTHER_SCRIPT = re.compile(rb"[\x81-\x9f\xa1-\xff]{3}|[\x81\x83\x8d\x8f\x90\x9d]")


def read_text(file: File, reading: Reading) -> Rows:
    content = _as_utf8(file, reading).removeprefix(codecs.BOM_UTF8)
    if not content or content.isspace():
        raise NoRows(f"{file.path} has no rows.")
    lines = (line[0] for line in re.finditer(rb"[^\r\n]+", content[:_SAMPLE_BYTES]))
    sample = [line.decode(errors="ignore") for line in itertools.islice(lines, _SAMPLE_LINES)]
    del sample[_LINES_AT_EACH_END:-_LINES_AT_EACH_END]  # The header, and rows past any titles.
    try:
        separator = reading.show("sep", reading.options.sep or _find_separator(sample))
        width = _usual_width(_split(sample, separator))
        return _read_rows(str(file.path), _without_padding(content, separator), separator, width)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"{file.path} is not a CSV file: {error}.") from error


def _as_utf8(file: File, reading: Reading) -> bytes:
    content, encoding = file.content, reading.show("encoding", reading.options.encoding)
    if encoding is None:
        encoding = json.detect_encoding(content)  # Tells UTF-16 and UTF-32, marked or not.
        if encoding.startswith("utf-8"):
            if _is_utf8(content):
                return content
            encoding = _find_code_page(file, reading)
    try:
        return content.decode(encoding).encode()
    except LookupError as error:
        raise InputError(f"Unknown encoding {encoding!r}.") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{file.path}, line {line}: this is not {encoding} text. To name its encoding, "
            f"{reading.hint(encoding='latin-1')}."
        ) from error


def _is_utf8(content: bytes) -> bool:
    try:
        return content.isascii() or bool(content.decode())
    except UnicodeDecodeError:
        return False


def _find_code_page(file: File, reading: Reading) -> str:
    # The digits, which are most of the file, say nothing about it.
    lines = (line for line in io.BytesIO(file.content) if not line.isascii())
    sample = b"".join(itertools.islice(lines, _SAMPLE_LINES))[:_SAMPLE_BYTES]
    # A few accents and currency signs fit many code pages, of which this is by far the most used.
    if not _OTHER_SCRIPT.search(sample) and b"\0" not in sample:
        return _WESTERN
    best = charset_normalizer.from_bytes(re.sub(rb"[\d.,;-]{4,}", b" ", sample)).best()
    if best is None or "\0" in str(best):
        raise InputError(
            f"{file.path} is not a CSV, Excel or Parquet file. If it is text, "
            f"{reading.hint(encoding=_WESTERN)} with its encoding."
        )
    reading.notices.append(
        f"{file.path} is not UTF-8, and was read as {best.encoding}. To name its encoding, "
        f"{reading.hint(encoding=best.encoding)}."
    )
    return best.encoding


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """Each line alone, so that a stray quote spoils no other."""
    if separator == " ":
        lines = [line.strip() for line in lines]
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]


def _is_dated(row: list[str]) -> bool:
    cells = (cell.strip(BLANKS) for cell in (*row[:8], *row[-2:]))
    return len(row) > 1 and any(looks_like_date(cell) and "\t" not in cell for cell in cells)


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(map(len, list(filter(_is_dated, rows)) or rows))
    return max(widths, key=widths.__getitem__, default=1) or 1


def _find_separator(sample: list[str]) -> str:
    """The one that sets the dates apart. Counting would take decimal commas for separators."""

    def fit(separator: str) -> tuple[int, int, int]:
        if not any(separator in line for line in sample):
            return 0, 0, 0
        rows = _split(sample, separator)
        width = _usual_width(rows)
        return sum(map(_is_dated, rows)), sum(len(row) == width > 1 for row in rows), width

    fits = {separator: fit(separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    if not any(fits[best][:2]) and fit(" ")[0]:
        return " "
    return best


def _without_padding(content: bytes, separator: str) -> bytes:
    """pyarrow takes a quote for one only at the very start of a cell."""
    if separator == " ":
        return re.sub(rb"(?m)^ +| +(?= |\r|$)", b"", content)
    if b'"' in content and b' "' in content:
        return re.sub(b"(" + re.escape(separator.encode()) + b') +"', rb'\1"', content)
    return content


def _read_rows(source: str, content: bytes, separator: str, width: int) -> Rows:
    line_count = content.count(b"\n") or content.count(b"\r")
    limits.check_file_cells(source, line_count, width)
    # pyarrow reads the rows of the usual width. Titles, footers and damaged rows are set aside.
    odd_rows: dict[int, list[str]] = {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        reader = csv.reader(io.StringIO(row.text, newline=""), delimiter=separator)
        odd_rows[row.number - 1] = next(reader)
        return "skip"

    names = [str(position) for position in range(width)]
    table = pa.csv.read_csv(
        pa.BufferReader(content),
        pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
        pa.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    is_odd = np.zeros(len(table) + len(odd_rows), bool)
    is_odd[list(odd_rows)] = True
    picks = np.where(is_odd, len(table) + is_odd.cumsum(), (~is_odd).cumsum()) - 1
    widths = np.full(len(picks), width, np.int32)
    if odd_rows:
        widths[is_odd] = [len(row) for row in odd_rows.values()]
        limits.check_file_cells(source, len(picks), int(widths.max()))
        columns = itertools.zip_longest(*odd_rows.values(), fillvalue="")
        odd_table = pa.table({str(i): pa.array(cells) for i, cells in enumerate(columns)})
        table = pa.concat_tables([table, odd_table], promote_options="default")

    lines = np.arange(1, len(picks) + 1)
    if b'"' in content and len(picks) != line_count + (content[-1:] not in b"\r\n"):
        breaks = _line_breaks(table)[picks]
        lines += breaks.cumsum() - breaks
        if breaks[-1] and content.count(b'"') % 2:
            raise InputError(f"{source}, line {lines[-1]}: a quote is opened and never closed.")
    return Rows(source, table, picks, lines, widths)


def _line_breaks(table: pa.Table) -> np.ndarray:
    """How many each row has inside its quoted cells."""
    counts = np.zeros(len(table), int)
    for cells in table.columns:
        counts += pc.count_substring_regex(cells, r"\r\n?|\n").fill_null(0).to_numpy()
    return counts
