"""How commands report: tables on standard output, and failures that exit with 1."""

from collections.abc import Mapping
from typing import Any

from sb3x.run import summary


class RunFailedError(Exception):
    """The input was good, but the work failed. Any cause is chained."""


def print_result(result: Mapping[str, Any]) -> None:
    print(summary.title(result))
    print_table(summary.facts(result))
    if comparison := summary.comparison(result):
        print()
        print_table(comparison)


def print_table(rows: summary.Table) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
