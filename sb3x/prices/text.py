"""Splits delimited text into cells, and keeps each row's line number."""

import csv
import io
import itertools
import re
import statistics

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sb3x.errors import InputError
from sb3x.prices import limits
from sb3x.prices.options import Reading
from sb3x.prices.sheet import NoRows, Rows, table_of

# A few accents among digits fit any code page, so others compete only if whole words need one.
_WESTERN = ["cp1252", "utf-8", "utf-8-sig"]
_WESTERN += [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
_OTHER_SCRIPT = re.compile(rb"[\x81-\x9f\xa1-\xff]{3}|[\x81\x83\x8d\x8f\x90\x9d]")


def read_text(source: str, content: bytes, reading: Reading) -> Rows:
    text = _decoded(source, content, reading)
    sample = [line for line in text[: 2**18].splitlines() if line.strip()][:100]
    sample = sample[len(sample) // 3 :][-20:]  # Past any titles.
    if not sample:
        raise NoRows(f"{source} has no rows.")
    separator = reading.show("sep", reading.options.sep or _separator(sample))
    # pyarrow takes a quote for one only at the very start of a cell.
    if separator == " ":
        text = re.sub(r"(?m)^ +| +(?= |\r|$)", "", text)
    elif ' "' in text:
        text = re.sub(f'({re.escape(separator)}) +"', r'\1"', text)
    try:
        rows = csv.reader(sample[::-1], delimiter=separator, skipinitialspace=True)
        return _rows(source, text.encode(), separator, statistics.mode(map(len, rows)))
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"{source} is not a CSV file: {error}.") from error


def _decoded(source: str, content: bytes, reading: Reading) -> str:
    is_plain = content.isascii() and b"\0" not in content[:99]
    encoding = reading.show("encoding", reading.options.encoding) or "ascii" * is_plain
    if not encoding:
        among = None if _OTHER_SCRIPT.search(content) else _WESTERN
        words = content if among else re.sub(rb"[\d.,;\r\n-]{4,}", b" ", content)
        found = chardet.detect(words, max_bytes=len(words) + 1, include_encodings=among)
        encoding = (found["encoding"] or "utf-8").lower()
        if among is None and not encoding.startswith("utf"):
            cause = f"{source} is not UTF-8, and was read as {encoding}"
            reading.notices.append(reading.advice(cause, "To confirm it", encoding=encoding))
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"Unknown encoding {encoding!r}.") from error
    except UnicodeError as error:
        raise InputError(f"{source} is not a workbook, Parquet or {encoding} text.") from error


def _separator(sample: list[str]) -> str:
    """The sniffer sees only the marks. Beside others, commas like those of `7,48` are none."""
    lines = [re.sub('"[^"]*"', "", line[:200]) for line in sample]
    lines = [re.sub(r"\b,[\d ]", "", x) if re.search("[;\t|]", x) else x for x in lines]
    outline = "\n".join(re.sub("[^,;\t|]+", "0", line) for line in lines)
    dialect = clevercsv.Sniffer().sniff(outline, delimiters=list(",;\t|"))
    return getattr(dialect, "delimiter", "") or ("," if "," in outline else " ")


def _rows(source: str, content: bytes, separator: str, width: int) -> Rows:
    """pyarrow reads the rows of the usual width. Titles, footers and damaged rows are put back."""
    line_count = content.count(b"\n") or content.count(b"\r")
    limits.check_cells(source, line_count, width)
    odd: dict[int, list[str]] = {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        odd[row.number - 1] = next(csv.reader(io.StringIO(row.text, ""), delimiter=separator))
        return "skip"

    types = {str(position): pa.string() for position in range(width)}
    parsing = {"newlines_in_values": True, "ignore_empty_lines": False}
    table = pa.csv.read_csv(
        pa.BufferReader(content),
        pa.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=2**24),
        pa.csv.ParseOptions(delimiter=separator, invalid_row_handler=set_aside, **parsing),
        pa.csv.ConvertOptions(column_types=types, check_utf8=False),
    )
    widths = np.full(len(table) + len(odd), width, np.int32)
    if odd:
        widths[list(odd)] = list(map(len, odd.values()))
        limits.check_cells(source, len(widths), int(widths.max()))
        others = table_of(map(pa.array, itertools.zip_longest(*odd.values(), fillvalue="")))
        table = pa.concat_tables([table, others], promote_options="default")
        table = table.take(np.argsort(widths != width, kind="stable").argsort())
    lines = np.arange(1, len(widths) + 1)
    if b'"' in content and len(lines) != line_count + (content[-1:] not in b"\r\n"):
        counts = (pc.count_substring_regex(cells, r"\r\n?|\n") for cells in table.columns)
        breaks = np.sum([count.fill_null(0) for count in counts], axis=0)
        lines += breaks.cumsum() - breaks
        if breaks[-1] and content.count(b'"') % 2:
            raise InputError(f"{source}, line {lines[-1]}: a quote is opened and never closed.")
    return Rows(source, table_of(table.columns), lines, widths)
