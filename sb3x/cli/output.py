"""How commands print their results."""

import json
import sys
import textwrap
from collections.abc import Mapping
from contextlib import AbstractContextManager, redirect_stdout
from typing import Any

from sb3x.page import Table, plain_table
from sb3x.run import summary


def quietly() -> AbstractContextManager[Any]:
    """An env that prints must not spoil the result."""
    return redirect_stdout(sys.stderr)


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2, default=str))


def print_result(result: Mapping[str, Any]) -> None:
    print(summary.title(result))
    print_table(summary.facts(result))
    for finding in result.get("findings", ()):
        is_text = isinstance(finding, str)
        print("\n" + (textwrap.fill(finding, 100) if is_text else plain_table(finding, True)))


def print_table(rows: Table, has_figures: bool = False) -> None:
    print(plain_table(rows, has_figures))
