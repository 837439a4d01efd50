"""How commands report: tables on standard output, and failures that exit with 1."""

import textwrap
from collections.abc import Mapping
from typing import Any

from sb3x.page import Table
from sb3x.run import summary


class RunFailedError(Exception):
    """The input was good, but the work failed. Any cause is chained."""


def print_result(result: Mapping[str, Any]) -> None:
    print(summary.title(result))
    print_table(summary.facts(result))
    if comparison := summary.comparison(result):
        print()
        print_table(comparison, has_figures=True)
    if learned := summary.learned(result):
        print("\n" + textwrap.fill(learned, 100))


def print_table(rows: Table, has_figures: bool = False) -> None:
    """With `has_figures`, every column but the first is set to the right."""
    first_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        padded = map(str.rjust if has_figures else str.ljust, cells, widths)
        print("  ".join([name.ljust(first_width), *padded]).rstrip())
