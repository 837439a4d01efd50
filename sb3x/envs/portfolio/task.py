"""How a portfolio run is judged: on its splits, beside equal weight, and by what it has learned."""

import hashlib
import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from sb3x.envs.portfolio.engine import RUIN
from sb3x.envs.portfolio.formatting import format_date
from sb3x.envs.portfolio.journal import Journal
from sb3x.envs.portfolio.performance import (
    equal_weight_returns,
    log_returns,
    measure,
    rows_per_year,
)
from sb3x.envs.portfolio.spaces import PRICE_BLOCKS
from sb3x.envs.task import HeldOut, Task

if TYPE_CHECKING:
    from sb3x.envs.portfolio.env import BasePortfolioEnv

_SPLITS = {split: {"split": split, "episode_length": None} for split in ("validation", "test")}
_MOST_INPUTS, _LEAST_EFFECT = 3, 0.05


class PortfolioTask(Task):
    always_ends = True
    return_name = "Log return"

    def __init__(self, env: "BasePortfolioEnv") -> None:
        super().__init__(_SPLITS, env.split, env.market, baseline_name="equal weight")
        self.env = env

    @property
    def item_names(self) -> tuple[str, ...]:
        return self.env.assets

    def digest(self) -> str:
        """Of the data as they were read, so that saving the same prices again changes nothing."""
        market = self.env.market
        dates = [date.isoformat() for date in market.dates]
        digest = hashlib.sha256(json.dumps([market.assets, market.feature_names, dates]).encode())
        digest.update(market.has_price.tobytes())
        digest.update(market.closes[market.has_price].tobytes())
        if market.feature_names:  # The others follow from the prices.
            digest.update(market.features.tobytes())
        if isinstance(rates := self.env.rules.cash_rate, np.ndarray):
            digest.update(rates.tobytes())
        return digest.hexdigest()[:32]

    def overlaps(self, other: Any) -> bool:
        return bool(other.env.rules.days.start < self.env.rules.days.stop)

    def data_seen(self, validation: Any) -> dict[str, Any]:
        """What a back-test must know of a run's data, which may have changed or gone by then."""
        market = self.env.market
        periods = {
            name: [format_date(market.dates[task.env.rules.days[end]]) for end in (0, -1)]
            for name, task in (("train", self), ("validation", validation))
        }
        return {
            **periods,
            "rows_per_year": rows_per_year(market.dates, self.env.rules.days),
            "features": list(market.feature_names),
        }

    def assess(self, held_out: Callable[[str], HeldOut | None], policy: Any) -> dict[str, Any]:
        if (validation := held_out("validation")) is None:
            return {"data": self.data_seen(self)}
        behaviour = _behaviour(validation, policy)
        result = {
            "data": self.data_seen(validation.task),
            "behaviour": behaviour,
            "baseline": {"name": "equal weight", "mean_return": behaviour["equal_weight_return"]},
            "findings": [describe_behaviour(behaviour)],
        }
        if (test := held_out("test")) is None:
            return result
        figures = _beside_equal_weight(test)
        return result | {"test": figures, "findings": [_table(figures), *result["findings"]]}


def describe_behaviour(facts: Mapping[str, Any]) -> str:
    text = (
        f"On the validation split the agent holds {facts['names_held']:.0f} of {facts['assets']} "
        f"assets on average, with {facts['largest_weight']:.0%} of its wealth in the largest and "
        f"{facts['cash']:.0%} in cash. It trades {facts['turnover']:.1f} times its wealth a year."
    )
    if gross := facts.get("gross_exposure"):
        text += f" Its gross exposure is {gross:.0%}, and its net {1 - facts['cash']:z.0%}."
    if (effects := facts.get("inputs")) is None:
        return text
    strongest = sorted(effects, key=effects.get, reverse=True)[:_MOST_INPUTS]
    named = [f"{n} ({effects[n]:.0%})" for n in strongest if effects[n] >= _LEAST_EFFECT]
    if not named:
        return (
            f"{text} No input moves {_LEAST_EFFECT:.0%} of its wealth: it found no edge to trade."
        )
    return f"{text} What moves its target weights most, by share of wealth: {', '.join(named)}."


def _behaviour(validation: Any, policy: Any) -> dict[str, Any]:
    """Means over one episode's rows, and what equal weight returns over the same ones."""
    env, seen = validation.task.env, list[np.ndarray]()
    journal = Journal(env.simulator, with_positions=True)
    validation.play(seen=seen, episodes=1)
    weights = np.array(journal.weights[1:])
    traded = np.divide(journal.traded, np.maximum(journal.wealth, RUIN))[1:]
    equal_weight = equal_weight_returns(env.market, env.rules, journal.days)
    facts = {
        "assets": len(env.assets),
        "names_held": float(np.count_nonzero(weights, axis=1).mean()),
        "largest_weight": float(np.abs(weights).max(axis=1).mean()),
        "cash": float(1.0 - weights.sum(axis=1).mean()),
        "turnover": float(traded.mean() * rows_per_year(env.market.dates, journal.days)),
        "equal_weight_return": float(equal_weight.sum()),
    }
    if env.rules.margin:
        facts["gross_exposure"] = float(np.abs(weights).sum(axis=1).mean())
    if not hasattr(policy, "input_effects"):
        return facts
    names = [*PRICE_BLOCKS, *(f"the feature {name!r}" for name in env.market.feature_names)]
    effects = policy.input_effects(np.concatenate(seen))
    return facts | {"inputs": {names[block]: effect for block, effect in effects.items()}}


def _beside_equal_weight(test: Any) -> dict[str, Any]:
    """One episode, and equal weight over the same days at the same costs."""
    env = test.task.env
    journal = Journal(env.simulator)
    test.play(episodes=1)
    journal.extend_past_ruin(env.rules.days)
    dates = journal.dates
    years = (len(dates) - 1) / rows_per_year(env.market.dates, journal.days)
    returns = {
        "agent": log_returns(journal),
        "equal_weight": equal_weight_returns(env.market, env.rules, journal.days),
    }
    return {
        "start": f"{dates[0]:%Y-%m-%d}",
        "end": f"{dates[-1]:%Y-%m-%d}",
        **{name: measure(each, years, journal.interest) for name, each in returns.items()},
    }


def _table(test: Mapping[str, Any]) -> list[list[str]]:
    header = [f"Test split, {test['start']} to {test['end']}", "Return", "Sharpe", "Max drawdown"]
    forms = {"total_return": "+.1%", "sharpe": ".2f", "max_drawdown": ".1%"}
    rows = [
        [name, *(format(test[key][figure], form) for figure, form in forms.items())]
        for key, name in {"agent": "Agent", "equal_weight": "Equal weight"}.items()
    ]
    return [header, *rows]
