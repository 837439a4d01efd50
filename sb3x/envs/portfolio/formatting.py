"""Dates as they stand in messages and reports."""

import pandas as pd


def format_date(moment: pd.Timestamp) -> str:
    """ISO, with the time only if there is one."""
    return str(moment).removesuffix(" 00:00:00")
