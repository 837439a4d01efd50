"""The CSV files of a back-test. Amounts and shares are for a starting wealth of 1."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sb3x.backtest.simulation import Episode
from sb3x.envs.portfolio.formatting import format_date
from sb3x.envs.portfolio.journal import Journal
from sb3x.files import written_aside

CASH = "(cash)"
# The apostrophe too, so that taking one off always gives the name back.
_FORMULA_STARTS = ("=", "+", "-", "@", "'")


def as_csv(table: pd.DataFrame) -> str:
    if "asset" in table:
        table = table.assign(asset=table["asset"].map(_as_text))
    # Quoted, or a spreadsheet that splits at semicolons could start a cell inside a name.
    return table.rename(columns=_as_text).to_csv(
        index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"
    )


def write_tables(folder: Path, episode: Episode, journals: Mapping[str, Journal]) -> None:
    dates = [format_date(date) for date in episode.journal.dates]
    tables = {
        "ledger": ledger(episode.journal),
        "holdings": holdings(episode.journal),
        "orders": orders(episode),
        "wealth": pd.DataFrame({"date": dates} | {k: each.wealth for k, each in journals.items()}),
    }
    for name, table in tables.items():
        with written_aside(folder / f"{name}.csv") as draft:
            draft.write_text(as_csv(table), encoding="utf-8")


def ledger(journal: Journal) -> pd.DataFrame:
    return _trades(journal, journal.days, np.array(journal.trades))


def orders(episode: Episode) -> pd.DataFrame:
    """Sells first, since they pay for the buys."""
    journal = episode.journal
    table = _trades(journal, journal.days[-1:], episode.orders[None])
    table["share_of_wealth"] = table["amount"] / journal.wealth[-1]
    return table.sort_values("side", ascending=False, kind="stable")


def holdings(journal: Journal) -> pd.DataFrame:
    """On the last day, the largest first, and then cash."""
    market, day, weights = journal.market, journal.days[-1], journal.weights[-1]
    held = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)]
    weights = np.append(weights[held], round(1.0 - weights.sum(), 14) + 0.0)
    prices, amounts = np.append(market.closes[day, held], 1.0), weights * journal.wealth[-1]
    return pd.DataFrame(
        {
            "date": format_date(market.dates[day]),
            "asset": [*(market.assets[index] for index in held), CASH],
            "shares": amounts / prices,
            "price": prices,
            "amount": amounts,
            "weight": weights,
        }
    )


def _trades(journal: Journal, days: Sequence[int], trades: np.ndarray) -> pd.DataFrame:
    """A line for each entry of `[day, asset]` that is not 0. A sale has negative shares."""
    market = journal.market
    rows, assets = trades.nonzero()
    amounts, prices = trades[rows, assets], market.closes[np.array(days)[rows], assets]
    return pd.DataFrame(
        {
            "date": np.array([format_date(market.dates[day]) for day in days], object)[rows],
            "asset": np.array(market.assets, object)[assets],
            "side": np.where(amounts > 0, "buy", "sell"),
            "shares": amounts / prices,
            "price": prices,
            "amount": amounts,
            "fee": journal.rules.fees(trades.T).T[rows, assets],
        }
    )


def _as_text(name: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{name}" if name.startswith(_FORMULA_STARTS) or name[:1].isspace() else name
