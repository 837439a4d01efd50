"""Dates and asset names as they stand in messages and reports."""

from collections.abc import Iterable

import pandas as pd

_MOST_NAMES = 8


def format_date(moment: pd.Timestamp) -> str:
    """ISO, with the time only if there is one."""
    return str(moment).removesuffix(" 00:00:00")


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
