"""Reads the worksheets of an Excel or OpenDocument file as cells of text."""

import io
import re
import zipfile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from sb3x.errors import InputError
from sb3x.prices import limits
from sb3x.prices.files import File
from sb3x.prices.options import Reading
from sb3x.prices.sheet import NoRows, Rows, named

WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_worksheets(file: File, reading: Reading) -> dict[str, Rows]:
    """Those that are not empty, by name."""
    _check_extent(file)
    worksheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.content))
        names = book.sheet_names
        if (wanted := reading.show("sheet_name", reading.options.sheet_name)) is not None:
            names = [names[named(names, wanted, str(file.path), "sheet_name")]]
        for name in names:
            cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            if cells:
                columns = zip(*cells, strict=True)
                table = pa.table({str(i): list(map(_as_text, c)) for i, c in enumerate(columns)})
                picks = np.arange(len(table))
                worksheets[name] = Rows(f"{file.path}, sheet {name!r}", table, picks, picks + 1)
    except CalamineError as error:
        raise InputError(f"{file.path} cannot be read as a workbook: {error}.") from error
    if not worksheets:
        raise NoRows(f"{file.path} has no rows.")
    return worksheets


def _as_text(cell: object) -> str:
    text = str(cell)
    if isinstance(cell, float):
        # A number cell must not read as 1.234 with a thousands point, whatever stands beside it.
        return text + "0" if text[-4:-3] == "." else text.removesuffix(".0")
    return text


def _check_extent(file: File) -> None:
    """calamine lays a worksheet out in full, so one far cell could take all the memory."""
    if not zipfile.is_zipfile(stream := io.BytesIO(file.content)):
        return
    with zipfile.ZipFile(stream) as archive:
        for name in archive.namelist():
            with archive.open(name) as part:
                extent = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if extent:
                columns = sum(26**i * (letter - 64) for i, letter in enumerate(extent[1][::-1]))
                limits.check_file_cells(file.path, int(extent[2]), columns)
