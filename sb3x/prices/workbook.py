"""Reads the worksheets of an Excel or OpenDocument file as cells of text."""

import io
import re
import zipfile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, load_workbook

from sb3x.errors import InputError
from sb3x.prices import limits
from sb3x.prices.options import Reading
from sb3x.prices.sheet import NoRows, Rows, named, table_of

WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_worksheets(source: str, content: bytes, reading: Reading) -> dict[str, Rows]:
    """Those that are not empty, by name."""
    worksheets = {}
    try:
        book = load_workbook(io.BytesIO(content))
        names = book.sheet_names
        if (wanted := reading.show("sheet_name", reading.options.sheet_name)) is not None:
            names = [names[named(names, wanted, source, "sheet_name")]]
        _check_extent(source, content)
        for name in names:
            if cells := book.get_sheet_by_name(name).to_python(skip_empty_area=False):
                table = table_of(pa.array(map(_as_text, c)) for c in zip(*cells, strict=True))
                worksheets[name] = Rows(f"{source}, sheet {name!r}", table, np.r_[: len(cells)] + 1)
    except CalamineError as error:
        raise InputError(f"{source} is not a CSV file, or a whole workbook: {error}.") from error
    if not worksheets:
        raise NoRows(f"{source} has no rows.")
    return worksheets


def _as_text(cell: object) -> str:
    text = str(cell)
    if isinstance(cell, float):
        # A number cell must not read as 1.234 with a thousands point, whatever stands beside it.
        return text + "0" if text[-4:-3] == "." else text.removesuffix(".0")
    return text


def _check_extent(source: str, content: bytes) -> None:
    """calamine lays a worksheet out in full, so one far cell could take all the memory."""
    if zipfile.is_zipfile(stream := io.BytesIO(content)):
        archive = zipfile.ZipFile(stream)
        heads = b"".join(archive.open(name).read(4096) for name in archive.namelist())
        for letters, rows in re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', heads):
            columns = sum(26**i * (letter - 64) for i, letter in enumerate(letters[::-1]))
            limits.check_cells(source, int(rows), columns)
