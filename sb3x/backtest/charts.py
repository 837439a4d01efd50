"""The charts of a back-test's page, each with its legend."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, LogLocator, NullFormatter, PercentFormatter

from sb3x import page
from sb3x.backtest import summary, tear_sheet
from sb3x.backtest.measures import drawdowns
from sb3x.envs.portfolio.journal import Journal
from sb3x.envs.portfolio.performance import rows_per_year

_COLOURS = {
    "agent": "#d62728",
    "cash": "#999999",
    "buy_and_hold": "#2ca02c",
    "equal_weight": "#1f3b73",
    "inverse_volatility": "#17becf",
    "minimum_variance": "#9467bd",
    "momentum": "#8c564b",
    "random": "#e6a532",
    "benchmark": "#000000",
}
_COLOURS["ensemble"], _RUN_COLOUR = _COLOURS["agent"], "#f4a6a6"
_LINE_WIDTHS = {"agent": 1.8, "ensemble": 1.8, "equal_weight": 1.4, "benchmark": 1.2}
# Without its two greys, which are for cash and for the assets that go unnamed.
_ASSET_COLOURS = [to_hex(colormaps["tab20"](index)) for index in (*range(14), *range(16, 20))]
_OTHERS_COLOUR, _CASH_COLOUR = "#999999", "#e8e8e8"
_MOST_POINTS = 500
_LEAST_WINDOW = 5


def line_style(strategy: str) -> dict[str, Any]:
    width = _LINE_WIDTHS.get(strategy, 0.8)
    return {"color": _COLOURS.get(strategy, _RUN_COLOUR), "linewidth": width, "zorder": 2 + width}


def wealth(journals: Mapping[str, Journal]) -> Iterator[str]:
    figure, axes = _lines(journals, {name: each.wealth for name, each in journals.items()}, 3.6)
    low, high = axes.dataLim.intervaly
    if low > 0:  # Equal gains in percent are then equal heights.
        axes.set(yscale="log", ylabel="Log scale")
        sparse = LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,))
        axes.yaxis.set_major_locator(sparse if high > 10 * low else AutoLocator())
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
    yield page.chart(figure)
    yield _strategy_legend(journals)


def drawdown(journals: Mapping[str, Journal]) -> Iterator[str]:
    figure, axes = _lines(journals, {name: drawdowns(each) for name, each in journals.items()}, 2.2)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    yield page.chart(figure)
    yield _strategy_legend(journals)


def rolling_sharpe(journals: Mapping[str, Journal]) -> Iterator[str]:
    """Over half a year, or else a quarter of the period."""
    any_one = journals["equal_weight"]
    half_year = rows_per_year(any_one.market.dates, any_one.days) / 2
    window = int(min(half_year, len(any_one.days) / 4))
    if window < _LEAST_WINDOW:
        yield page.text("p", "The period has too few rows.")
        return
    values = {name: tear_sheet.rolling_sharpe(each, window) for name, each in journals.items()}
    figure, axes = _lines(journals, values, 2.2)
    axes.plot(pd.DatetimeIndex(any_one.dates)[[0, -1]], [0, 0], color="grey", linewidth=0.8)
    axes.set_ylabel(f"Over {window:,} rows")
    yield page.chart(figure)
    yield _strategy_legend(journals)


def positions(journal: Journal) -> Iterator[str]:
    """A band for each of the largest holdings, for the rest, and for cash. Shorts go down."""
    weights = np.array(journal.weights)
    means = np.abs(weights).mean(axis=0)
    held = np.argsort(-means, kind="stable")[: np.count_nonzero(means)]
    named, others = np.split(held, [len(_ASSET_COLOURS)])
    bands = [
        (journal.market.assets[index], colour, weights[:, [index]])
        for index, colour in zip(named, _ASSET_COLOURS, strict=False)
    ]
    if len(others):
        bands.append((f"{len(others)} more", _OTHERS_COLOUR, weights[:, others]))
    if not (margin := journal.rules.margin):
        bands.append(("Cash", _CASH_COLOUR, 1.0 - weights.sum(axis=1)[:, None]))
    if not bands:
        yield page.text("p", "It held nothing.")
        return

    names, colours, heights = zip(*bands, strict=True)
    rows = np.linspace(0, len(weights) - 1, min(len(weights), _MOST_POINTS)).round().astype(int)
    figure, axes = _time_chart(3.2)
    for side in (np.maximum, np.minimum) if margin else (np.maximum,):
        sums = [side(each[rows], 0.0).sum(axis=1) for each in heights]
        axes.stackplot(pd.DatetimeIndex(journal.dates)[rows], sums, colors=colours)
    axes.set_ylim(*(None, None) if margin else (0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    yield page.chart(figure)
    yield page.legend(zip(names, colours, strict=True))


def _lines(
    journals: Mapping[str, Journal], values: Mapping[str, np.ndarray | list[float]], height: float
) -> tuple[Figure, Axes]:
    figure, axes = _time_chart(height)
    dates = pd.DatetimeIndex(journals["equal_weight"].dates)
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
    names = (summary.strategy_name(name) if name in _COLOURS else "Each run" for name in journals)
    return page.legend(
        dict(zip(names, (line_style(name)["color"] for name in journals), strict=True)).items()
    )
