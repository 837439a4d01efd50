"""A run's own env, on the prices and the days of a back-test, for an agent to play."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from stable_baselines3.common.type_aliases import PolicyPredictor

from sb3x.algorithms.evaluation import evaluate_policy
from sb3x.backtest.ensemble import Member
from sb3x.backtest.period import choose_days, seen_by
from sb3x.config.run_config import RunConfig
from sb3x.envs.portfolio.journal import Journal
from sb3x.envs.portfolio.market import read_prices
from sb3x.envs.portfolio.rules import Rules
from sb3x.envs.portfolio.task import PortfolioTask
from sb3x.errors import InputError, Notice, each_notice_once, listed, notify
from sb3x.objects import loaded
from sb3x.run.agent import Agent
from sb3x.run.env_source import EnvSource, task_of

_BOUNDARIES = ("validation_start", "test_start")
_LIMITS = ("start_date", "end_date")


@dataclass(frozen=True)
class Episode:
    journal: Journal
    orders: np.ndarray
    """What the decision on the last day would buy or sell of each asset, at that day's closes."""
    illegal_actions: int
    is_due: bool
    """Whether the last day has a decision."""


class Simulation:
    """`matches_assets` is False for models that are yet to be trained, and so take any.

    With `last_rows`, the env sees only that many of the prices.
    """

    def __init__(
        self,
        member: Member,
        overrides: Mapping[str, Any],
        split: str | None,
        matches_assets: bool = True,
        last_rows: int | None = None,
    ) -> None:
        config, agent = member.config, member.agent
        source = EnvSource(config.env, config.wrappers)
        self.seen = seen_by(member.folder, config)
        self.notes: list[str] = []
        self.env_kwargs = _env_kwargs(config, overrides)
        kwargs = dict(self.env_kwargs)
        has_new_splits = not overrides.keys().isdisjoint(_BOUNDARIES)
        if source.accepts("split"):
            kwargs["split"] = (split or "test") if has_new_splits else "all"
        with notices_into(self.notes):
            if matches_assets and kwargs.get("prices") is not None:
                prices: Any = read_prices(loaded(kwargs["prices"]), kwargs.get("price_options"))
                self.prices = prices
                if last_rows or tuple(prices.columns) != agent.item_names:
                    kwargs["prices"] = _by_name(prices, agent).iloc[-(last_rows or 0) :]
                    kwargs.pop("price_options", None)
            self.venv: Any = source.make(kwargs, 1, config.seed)

        task = task_of(self.venv)
        assert isinstance(task, PortfolioTask)
        env = task.env
        self.market, self.rules, self.engine = env.market, env.rules, env.simulator
        self.split, days = self.rules.split, self.rules.days
        if not has_new_splits:
            self.split, days = choose_days(env, split, self.seen)
        self.use_days(days)
        if matches_assets:
            self._require_fit(agent, config.env)

    def use_days(self, days: range) -> None:
        self.days = days
        # One row more, so that the last day's decision takes the same path as any other:
        # through the masks, the user's wrappers, the caps and the cash.
        self.engine.market = self.market.standing_still_after(days[-1])

    def play(self, agent: PolicyPredictor, cost_bps: float | None = None) -> Episode:
        """By default at the env's own costs."""
        days = range(self.days.start, self.days.stop + 1)
        self.engine.rules = at_cost(self.rules, cost_bps).over(days)
        journal = Journal(self.engine, with_positions=True)
        illegal_before = self.venv.illegal_actions
        evaluate_policy(agent, self.venv, n_eval_episodes=1)
        journal.extend_past_ruin(days)
        if journal.days != days:
            raise InputError(
                f"The episode ended after {len(journal.days)} of the back-test's "
                f"{len(self.days)} rows. A wrapper of the run's env cuts it short."
            )
        orders = journal.take_back()
        is_due = self.engine.rules.decisions[-1] == self.days[-1]
        return Episode(journal, orders, self.venv.illegal_actions - illegal_before, is_due)

    def _require_fit(self, agent: Agent, env: str) -> None:
        given = list(self.market.feature_names)
        if (trained_on := self.seen.get("features", given)) != given:
            raise InputError(
                f"The model was trained on the features [{listed(trained_on)}], but these are "
                f"[{listed(given)}]."
            )
        if self.market.assets != agent.item_names and not agent.is_resizable:
            raise InputError(
                f"This model trades only the assets that it was trained on, which {env} does not "
                "have in their order. Pass --prices."
            )
        agent.require_fit(self.venv, env)

    def close(self) -> None:
        self.venv.close()


def at_cost(rules: Rules, cost_bps: float | None) -> Rules:
    return rules if cost_bps is None else replace(rules, cost_bps=cost_bps)


@contextmanager
def notices_into(notes: list[str]) -> Iterator[None]:
    """A doubt about the data belongs in the report, which outlives the terminal."""
    with warnings.catch_warnings(record=True) as caught, each_notice_once():
        warnings.simplefilter("always", Notice)
        yield
    for each in caught:
        message = str(each.message)
        if each.category is not Notice:
            warnings.warn(each.message, stacklevel=1)
        # The matched table is checked again, and repeats its file's notices under another name.
        elif not any(note.endswith(message.removeprefix("prices: ")) for note in notes):
            notes.append(message)


def _env_kwargs(config: RunConfig, overrides: Mapping[str, Any]) -> dict[str, Any]:
    for name, instead in (("split", "Use --split."), ("episode_length", "Use end_date.")):
        if name in overrides:
            raise InputError(f"A back-test takes no {name} in --env-kwargs. {instead}")
    # The run's splits are known by their dates, and newer prices go on past its last day.
    dropped = ["max_episode_steps", *_BOUNDARIES, *(_LIMITS if "prices" in overrides else ())]
    return {k: v for k, v in config.env_kwargs.items() if k not in dropped} | dict(overrides)


def _by_name(prices: pd.DataFrame, agent: Agent) -> pd.DataFrame:
    """The columns of the agent's assets, in any letter case; or all, if it can trade others."""
    assets = agent.item_names or ()
    missing = {asset.casefold(): asset for asset in assets if asset not in prices.columns}
    spelling = {
        name: missing.pop(name.casefold(), name) for name in prices.columns if name not in assets
    }
    prices = prices.rename(columns=spelling)
    extra = [name for name in prices.columns if name not in assets]
    if extra and agent.is_resizable:
        notify(f"The model was not trained on {listed(extra)}, and trades them by what it learned.")
        return prices
    if len(missing) == len(assets):
        raise InputError(
            f"The model was trained on {listed(assets)}, but these prices have none of them. "
            f"They have {listed(prices.columns)}."
        )
    if missing:
        notify(
            f"The prices have no column for {listed(missing.values())}, so no strategy trades "
            f"{len(missing)} of the model's {len(assets)} assets."
        )
    if extra:
        notify(f"The model was not trained on {listed(extra)}, which no strategy trades.")
    matched = prices.reindex(columns=list(assets))
    # Such as the weekends that a coin brings into a file of stocks.
    is_others_day = matched.isna().all(axis=1) & prices.notna().any(axis=1)
    return matched[~is_others_day]
