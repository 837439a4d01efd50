"""What a reader must know before trusting a back-test, in plain words."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sb3x.backtest.period import Seen
from sb3x.backtest.simulation import Episode, Simulation
from sb3x.envs.portfolio.formatting import format_date
from sb3x.envs.portfolio.market import open_market
from sb3x.envs.portfolio.performance import rows_per_year
from sb3x.envs.portfolio.spaces import HORIZONS
from sb3x.errors import listed


def cautions(
    agent: Mapping[str, Any], simulation: Simulation, episode: Episode, seen: Seen
) -> Iterator[str]:
    """`agent` is its part of the result."""
    yield from _on_overlap(agent, seen)
    yield from simulation.notes
    yield from _on_other_data(simulation, seen)
    yield from _on_unpriced_positions(simulation, episode)
    if (wealth := episode.journal.wealth)[-1] == 0:
        date = episode.journal.dates[wealth.index(0)]
        yield f"The agent lost everything on {format_date(date)}."
    if episode.illegal_actions:
        yield (
            f"The agent broke its action masks on {episode.illegal_actions:,} steps. Those orders "
            "counted as holds."
        )
    if (
        simulation.env_kwargs.get("prices") is None
        and simulation.market.assets == open_market(None).assets
    ):
        yield (
            "These are the example prices: 20 companies that all lasted from 1990 to 2022. That "
            "survivorship bias flatters every strategy that holds them."
        )


def _on_overlap(agent: Mapping[str, Any], seen: Seen) -> Iterator[str]:
    if (overlap := agent["overlap"]) is None:
        yield (
            "This period may overlap the training data: the run does not record its dates, and "
            "its prices cannot be read any more."
        )
    elif overlap["train"]:
        yield (
            f"This period overlaps the training data: {overlap['train']:,} of its "
            f"{agent['rows']:,} rows lie between {' and '.join(seen['train'])}, which the agent "
            "learned from. The result is not out of sample, and is no evidence of an edge."
        )
    elif overlap["validation"] and agent["model"] == "best":
        yield (
            f"This period overlaps the validation data: {overlap['validation']:,} of its "
            f"{agent['rows']:,} rows lie between {' and '.join(seen['validation'])}, on which "
            "this model was picked as the best. The result is likely to flatter it."
        )


def _on_other_data(simulation: Simulation, seen: Seen) -> Iterator[str]:
    history, wanted = simulation.days.start, max(HORIZONS)
    if history < wanted and seen and simulation.market.dates[0] > pd.Timestamp(seen["train"][0]):
        yield (
            f"The prices have {history} rows before this period. The agent and the fitted "
            f"baselines look back {wanted}, so their first decisions rest on less."
        )
    now = rows_per_year(simulation.market.dates, simulation.days)
    if not 2 / 3 < (before := seen.get("rows_per_year", now)) / now < 3 / 2:
        yield f"The agent trained on {before:,.0f} rows a year, but these prices have {now:,.0f}."


def _on_unpriced_positions(simulation: Simulation, episode: Episode) -> Iterator[str]:
    weights = episode.journal.weights[-1]
    is_stuck = (weights != 0) & ~simulation.market.has_price[simulation.days[-1]]
    if is_stuck.any():
        names = listed(np.array(simulation.market.assets)[is_stuck])
        share = np.abs(weights[is_stuck]).sum()
        yield (
            f"On the last day, {share:.1%} of the agent's wealth is in assets "
            f"without a price ({names}). They count at their last one, which may be too high."
        )
