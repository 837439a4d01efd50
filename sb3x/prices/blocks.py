"""Takes parts of a sheet: the rows that the user wants, and tables that stand side by side."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sb3x.errors import unknown
from sb3x.prices import names
from sb3x.prices.options import Reading
from sb3x.prices.sheet import NoRows, Sheet, distinct, named


def rows_where(sheet: Sheet, reading: Reading) -> Sheet:
    for name, wanted in (reading.options.where or {}).items():
        column = named(sheet.names, name, sheet.header_place, "column in where")
        found, of_row = distinct(sheet.body.text(column))
        texts = found.to_pylist()
        is_wanted = np.isin([t.casefold() for t in texts], [w.casefold() for w in wanted])
        if not is_wanted.any():
            raise NoRows(f"{sheet.body.source}: {unknown(name, ', '.join(wanted), texts[:20])}")
        sheet = replace(sheet, body=sheet.body[is_wanted[of_row]])
    return sheet


def side_by_side(sheet: Sheet) -> Iterator[tuple[Sheet, str]]:
    """Where each asset has its column of dates, as from GOOGLEFINANCE: its block, and its title."""
    key = names.fold(sheet.names[sheet.date_column])
    starts = names.find(sheet.names, [key]) if key in names.DATES else []
    if len(starts) < 2 or any(sheet.names[: starts[0]]):
        return
    titles = sheet.header[: sheet.header.index(sheet.names)][::-1]
    for start, stop in itertools.pairwise([*starts, len(sheet.names)]):
        body = sheet.body[sheet.body.is_filled(range(start, stop))]
        body, labels = (
            replace(body, table=body.table.select(range(start, stop))),
            sheet.names[start:stop],
        )
        title = next((cell for row in titles for cell in row[start:stop] if cell), "")
        if len(body):
            yield Sheet(body, [labels], labels, sheet.header_place, 0), title
