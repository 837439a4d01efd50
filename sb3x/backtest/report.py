"""A back-test's `report.html`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from sb3x import page
from sb3x.backtest import ledger, summary
from sb3x.backtest.measures import drawdowns
from sb3x.backtest.simulation import Episode
from sb3x.envs.portfolio.journal import Journal

_COLOURS = {
    "agent": "#d62728",
    "cash": "#999999",
    "buy_and_hold": "#2ca02c",
    "equal_weight": "#1f3b73",
    "inverse_volatility": "#17becf",
    "minimum_variance": "#9467bd",
    "random": "#e6a532",
}
_LINE_WIDTHS = {"agent": 1.8, "equal_weight": 1.4}
# Without its two greys, which are for cash and for the assets that go unnamed.
_ASSET_COLOURS = [to_hex(colormaps["tab20"](index)) for index in (*range(14), *range(16, 20))]
_OTHERS_COLOUR, _CASH_COLOUR = "#999999", "#e8e8e8"
_MOST_POINTS = 500
_MOST_LINES = 25


def write_report(
    path: Path, result: summary.Result, episode: Episode, journals: Mapping[str, Journal]
) -> None:
    agent = result["agent"]
    holdings = ledger.holdings(episode.journal).sort_values("weight", ascending=False)
    parts = [
        page.text("p", summary.setting(result)),
        page.text("p", agent["verdict"], "verdict"),
        *(page.text("p", caution, "warning") for caution in agent["cautions"]),
        page.table(summary.figures(result)),
        page.text("p", summary.KEY),
        page.text("h2", "Wealth"),
        *_wealth(journals),
        page.text("h2", "Drawdown"),
        *_drawdown({name: journals[name] for name in ("agent", "equal_weight")}),
        page.text("h2", "The agent's weights"),
        *_weights(episode.journal),
        page.text("h2", "Luck and costs"),
        page.table(summary.intervals(result)),
        page.text(
            "p",
            "The intervals come from a block bootstrap of this period's returns. They know of one "
            "model only: if this run is the best of several, its edge is overstated.",
        ),
        page.table(summary.by_cost(result)),
        page.text("h2", f"Holdings on {agent['end']}"),
        *_listing(holdings, "weight", "holdings.csv"),
        page.text("h2", f"Orders on {agent['end']}"),
        *_orders(episode),
    ]
    page.write_page(path, summary.title(result), parts)


def line_style(strategy: str) -> dict[str, Any]:
    width = _LINE_WIDTHS.get(strategy, 0.8)
    return {"color": _COLOURS[strategy], "linewidth": width, "zorder": 2 + width}


def _wealth(journals: Mapping[str, Journal]) -> Iterator[str]:
    figure, axes = _lines(journals, {name: each.wealth for name, each in journals.items()}, 3.6)
    low, high = axes.dataLim.intervaly
    if high > 10 * low:
        axes.set(yscale="log", ylabel="Log scale")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
    yield page.chart(figure)
    yield _strategy_legend(journals)


def _drawdown(journals: Mapping[str, Journal]) -> Iterator[str]:
    figure, axes = _lines(journals, {name: drawdowns(each) for name, each in journals.items()}, 2.2)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    yield page.chart(figure)
    yield _strategy_legend(journals)


def _weights(journal: Journal) -> Iterator[str]:
    """A band for each of the largest holdings, one for the rest, and one for cash."""
    weights = np.array(journal.weights)
    means = weights.mean(axis=0)
    held = np.argsort(-means, kind="stable")[: np.count_nonzero(means)]
    named, others = np.split(held, [len(_ASSET_COLOURS)])
    bands = [
        (journal.market.assets[index], colour, weights[:, index])
        for index, colour in zip(named, _ASSET_COLOURS, strict=False)
    ]
    if len(others):
        bands.append((f"{len(others)} more", _OTHERS_COLOUR, weights[:, others].sum(axis=1)))
    bands.append(("Cash", _CASH_COLOUR, 1.0 - weights.sum(axis=1)))

    names, colours, heights = zip(*bands, strict=True)
    rows = np.linspace(0, len(weights) - 1, min(len(weights), _MOST_POINTS)).round().astype(int)
    figure, axes = _time_chart(3.2)
    axes.stackplot(
        pd.DatetimeIndex(journal.dates)[rows], np.array(heights)[:, rows], colors=colours
    )
    axes.set_ylim(0, 1)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    yield page.chart(figure)
    yield page.legend(zip(names, colours, strict=True))


def _orders(episode: Episode) -> Iterator[str]:
    journal = episode.journal
    if rows_to_wait := (1 - len(journal.days)) % journal.rules.rebalance_every:
        yield page.text("p", f"None. Rows until the next decision: {rows_to_wait}.")
    elif not episode.orders.any():
        yield page.text("p", "None. The agent holds.")
    else:
        yield page.text("p", "For the next close, sized at the last one. A sale is negative.")
        yield from _listing(ledger.orders(episode), "share_of_wealth", "orders.csv")


def _listing(sheet: pd.DataFrame, share: str, file: str) -> Iterator[str]:
    rows = [
        [asset, f"{part:.2%}", f"{price:,.6g}"]
        for asset, part, price in sheet[["asset", share, "price"]].head(_MOST_LINES).to_numpy()
    ]
    yield page.table([["Asset", "Share of wealth", "Price"], *rows])
    if len(sheet) > len(rows):
        yield page.text("p", f"{file} has all {len(sheet):,} lines.")


def _lines(
    journals: Mapping[str, Journal], values: Mapping[str, np.ndarray | list[float]], height: float
) -> tuple[Figure, Axes]:
    figure, axes = _time_chart(height)
    dates = pd.DatetimeIndex(journals["agent"].dates)
    for name, line in values.items():
        axes.plot(dates, line, **line_style(name))
    return figure, axes


def _time_chart(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(10, height))
    # Fixed margins, so that the charts' dates line up down the page.
    axes = figure.add_axes((0.07, 0.45 / height, 0.91, 1 - 0.55 / height))
    locator = AutoDateLocator()
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.margins(x=0)
    axes.grid(alpha=0.3)
    return figure, axes


def _strategy_legend(journals: Mapping[str, Journal]) -> str:
    return page.legend((summary.strategy_name(name), _COLOURS[name]) for name in journals)
