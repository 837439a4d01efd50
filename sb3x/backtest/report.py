"""A back-test's `report.html`."""

import calendar
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from sb3x import page
from sb3x.backtest import charts, ledger, summary, tear_sheet
from sb3x.backtest.simulation import Episode
from sb3x.envs.portfolio.journal import Journal

_MOST_LINES = 25
_DRAWDOWNS = 5
_MAIN = ("agent", "ensemble", "equal_weight", "benchmark")
_ON_LUCK = (
    "The intervals come from a block bootstrap of this period's returns. They know of one model "
    "only: if this run is the best of several, its edge is overstated."
)
_ON_DEFLATION = (
    "The deflated Sharpe ratio is the chance that a strategy's true Sharpe ratio is above what "
    "luck would give the best of that many trials without skill. Look for 95%. It is a test "
    "against cash, which equal weight may pass too."
)


def write_report(
    path: Path, result: summary.Result, episode: Episode, journals: Mapping[str, Journal]
) -> None:
    agent, journal = result["agent"], episode.journal
    shown = {name: journals.get(name, journal) for name in summary.strategies(result)}
    main = {name: each for name, each in shown.items() if name in _MAIN}
    holdings = ledger.holdings(journal).sort_values("weight", ascending=False, key=abs)
    parts = [
        page.text("p", summary.setting(result)),
        page.text("p", agent["verdict"], "verdict"),
        *(page.text("p", caution, "warning") for caution in agent["cautions"]),
        page.table(summary.figures(result)),
        page.text("p", summary.KEY),
        page.table(summary.against_index(result)),
        page.table(summary.folds(result)),
        page.text("h2", "Wealth"),
        *charts.wealth(shown),
        page.text("h2", "Drawdown"),
        *charts.drawdown(main),
        page.table(_worst_drawdowns(journal)),
        page.text("h2", "Rolling Sharpe ratio"),
        *charts.rolling_sharpe(main),
        page.text("h2", "Monthly and yearly returns"),
        page.table(_by_month(journal, journals["equal_weight"])),
        page.text("h2", "The agent's weights"),
        *charts.positions(journal),
        page.text("h2", "Limits"),
        page.table(summary.limits(result)),
        page.text("p", _on_limits(journal)),
        page.text("h2", "Profit by asset"),
        page.table(_profits(journal)),
        page.text("h2", "Luck and costs"),
        page.table(summary.intervals(result)),
        page.text("p", _ON_LUCK),
        page.table(summary.deflated(result)),
        page.text("p", _ON_DEFLATION) if "trials" in agent else "",
        page.table(summary.by_cost(result)),
        page.text("h2", f"Holdings on {agent['end']}"),
        *_listing(holdings, "weight", "holdings.csv"),
        page.text("h2", f"Orders on {agent['end']}"),
        *_orders(episode),
    ]
    page.write_page(path, summary.title(result), parts)


def _worst_drawdowns(journal: Journal) -> page.Table:
    rows = [
        [
            f"{each['depth']:.1%}",
            each["peak"],
            each["trough"],
            each["recovery"] or "not yet",
            f"{each['days']:,}",
        ]
        for each in tear_sheet.worst_drawdowns(journal, _DRAWDOWNS)
    ]
    return rows and [["Worst drawdowns", "Peak", "Trough", "Recovered", "Days"], *rows]


def _by_month(agent: Journal, equal_weight: Journal) -> page.Table:
    returns = tear_sheet.compounded(agent, "M")
    months = {(month.year, month.month): f"{value:+z.1%}" for month, value in returns.items()}
    own, theirs = (tear_sheet.compounded(each, "Y") for each in (agent, equal_weight))
    rows = [
        [
            str(year),
            *(months.get((year.year, month), "") for month in range(1, 13)),
            f"{own[year]:+z.1%}",
            f"{theirs[year]:+z.1%}",
        ]
        for year in own
    ]
    return [["", *calendar.month_abbr[1:], "Year", "Equal weight"], *rows]


def _on_limits(journal: Journal) -> str:
    if journal.rules.enforce_caps:
        return (
            "The limits are enforced at every fill. A breach can come only between fills, or from "
            "an asset that has no price."
        )
    return "The caps limit purchases alone, so positions drift past them. enforce_caps trims those."


def _profits(journal: Journal) -> page.Table:
    """The best and the worst, with a line for those between."""
    profits, ends = tear_sheet.profits(journal), _MOST_LINES // 2
    lines = list(profits.items())
    if len(lines) > _MOST_LINES:
        lines[ends:-ends] = [(f"{len(lines) - 2 * ends:,} others", profits.iloc[ends:-ends].sum())]
    total = journal.wealth[-1] - 1
    if journal.rules.pays_interest or journal.rules.can_fail:
        lines.append(("Interest, less fees for borrowing", total - profits.sum()))
    rows = [[str(name), f"{profit:+z.2%}"] for name, profit in [*lines, ("Total", total)]]
    return [["After fees", "Share of the starting wealth"], *rows]


def _orders(episode: Episode) -> Iterator[str]:
    if not episode.is_due:
        yield page.text("p", "None. No decision is due on that day.")
    elif not episode.orders.any():
        yield page.text("p", "None. The agent holds.")
    else:
        yield page.text("p", "Of this simulated portfolio. For your own holdings, run sb3x orders.")
        yield from _listing(ledger.orders(episode), "share_of_wealth", "orders.csv")


def _listing(table: pd.DataFrame, share: str, file: str) -> Iterator[str]:
    rows = [
        [asset, f"{part:.2%}", f"{price:,.6g}"]
        for asset, part, price in table[["asset", share, "price"]].head(_MOST_LINES).to_numpy()
    ]
    yield page.table([["Asset", "Share of wealth", "Price"], *rows])
    if len(table) > len(rows):
        yield page.text("p", f"{file} has all {len(table):,} lines.")
