"""Parts a sheet that has a column of dates for each asset, as GOOGLEFINANCE and Bloomberg fill."""

import dataclasses
import itertools

import numpy as np

from sb3x.prices import names
from sb3x.prices.sheet import Sheet, is_text, matches


def side_by_side(sheet: Sheet) -> list[tuple[Sheet, str]]:
    """Each block with the name above it, if any. Nothing, if there is one column of dates."""
    key = names.fold(sheet.names[sheet.date_column])
    starts = names.find(sheet.names, (key,)) if key in names.DATES else []
    if len(starts) < 2 or (starts[0] > 0 and any(sheet.names[: starts[0]])):
        return []
    blocks = []
    for start, stop in itertools.pairwise([*starts, len(sheet.names)]):
        body = dataclasses.replace(sheet.body, table=sheet.body.table.select(range(start, stop)))
        is_filled = np.zeros(len(body), bool)
        for cells in map(body.column, range(stop - start)):
            is_filled |= matches(cells, ".") if is_text(cells) else np.asarray(cells.is_valid())
        above = (cell for row in sheet.header[: sheet.title_row][::-1] for cell in row[start:stop])
        block = Sheet(body[is_filled], [sheet.names[start:stop]], 0, sheet.header_place, 0)
        if len(block.body):
            blocks.append((block, next(filter(None, above), "")))
    return blocks
