"""Tomorrow's orders, from what the user really holds."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from stable_baselines3.common.utils import set_random_seed

from sb3x.backtest.ensemble import Member, open_ensemble
from sb3x.backtest.simulation import Simulation
from sb3x.envs.portfolio import values
from sb3x.envs.portfolio.formatting import format_date
from sb3x.envs.portfolio.rules import Rules
from sb3x.envs.portfolio.spaces import HORIZONS
from sb3x.errors import InputError, listed, nearest, notify
from sb3x.prices.holdings import load_holdings
from sb3x.run.build import threads_for
from sb3x.run.folder import ModelChoice

HISTORY = max(HORIZONS) + 1
"""The rows that a decision rests on: its own, and those that its longest return goes back."""
_LONG_WEEKEND = pd.Timedelta(days=4)
_ROUNDING = 1e-9


def orders_for(
    run: Path,
    model: ModelChoice,
    holdings: Any,
    cash: float,
    env_kwargs: Mapping[str, Any],
    is_fractional: bool,
) -> dict[str, Any]:
    """What `orders --json` prints. Sales come first, since they pay for the purchases."""
    if not (values.is_number(cash) and np.isfinite(cash)):
        raise InputError(f"The cash must be a number, not {cash!r}.")
    ensemble, given = open_ensemble(run, model), load_holdings(holdings)
    simulation = Simulation(ensemble.first, env_kwargs, "all", last_rows=HISTORY)
    with closing(simulation), threads_for(simulation.venv):
        for note in simulation.notes:
            notify(note)
        market, today = simulation.market, simulation.days[-1]
        closes = np.nan_to_num(market.closes[today], nan=1.0)
        held = _by_asset(given[given != 0], simulation)
        if (wealth := float(held @ closes + cash)) <= 0:
            raise InputError(
                f"The holdings and the cash are worth {wealth:,.2f}, which buys nothing."
            )
        _report_doubts(simulation, held, ensemble.first)
        least_fee = simulation.env_kwargs.get("min_fee", 0.0)
        simulation.rules = replace(simulation.rules, min_fee=least_fee / wealth)
        simulation.engine.opening = held * closes / wealth
        simulation.use_days(range(today, today + 1))
        set_random_seed(ensemble.first.config.seed)
        trades = simulation.play(ensemble).orders * _is_due(simulation.rules, today)

    rules, shares = replace(simulation.rules, min_fee=least_fee), trades * wealth / closes
    shares = np.where(np.isclose(shares, -held, rtol=_ROUNDING, atol=0), -held, shares)
    shares *= np.abs(trades) > _ROUNDING
    shares = _affordable(
        shares if is_fractional else _whole(shares, held), closes, cash, rules, is_fractional
    )
    amounts = shares * closes
    fees = rules.fees(amounts)
    orders = [
        {
            "asset": market.assets[index],
            "side": "buy" if shares[index] > 0 else "sell",
            "shares": float(shares[index]) if is_fractional else int(shares[index]),
            "price": float(closes[index]),
            "amount": float(amounts[index]),
            "fee": float(fees[index]),
        }
        for index in sorted(shares.nonzero()[0], key=lambda index: shares[index] > 0)
    ]
    return {
        "date": format_date(market.dates[today]),
        "orders": orders,
        "cash_after": float(cash - amounts.sum() - fees.sum()),
        "wealth": wealth,
    }


def _by_asset(holdings: pd.Series, simulation: Simulation) -> np.ndarray:
    """The shares held of each asset that the agent trades. Names match in any letter case."""
    market, prices = simulation.market, simulation.prices
    priced = [str(name) for name in prices.columns[prices.tail(HISTORY).notna().any()]]
    spelling = {name.casefold(): name for name in priced} | {name: name for name in priced}
    names = [spelling.get(name, spelling.get(name.casefold())) for name in holdings.index]
    if missing := [given for given, name in zip(holdings.index, names, strict=True) if not name]:
        hint = f" Did you mean {match!r}?" if (match := nearest(missing[0], priced)) else ""
        raise InputError(
            f"The holdings have {listed(missing)}, with no price in the last {HISTORY} rows.{hint} "
            "Add the prices, or take those lines out."
        )
    columns = {name.casefold(): index for index, name in enumerate(market.assets)}
    columns |= {name: index for index, name in enumerate(market.assets)}
    held, others = np.zeros(len(market.assets)), []
    for name, shares in zip(map(str, names), holdings, strict=True):
        if (index := columns.get(name, columns.get(name.casefold()))) is None:
            others.append(name)
        else:
            held[index] += shares
    if others:
        notify(f"The model cannot trade {listed(others)}, which stay as they are and do not count.")
    margin = simulation.rules.margin
    if (held < 0).any() and not (margin and margin.max_short):
        shorts = listed(np.array(market.assets)[held < 0])
        raise InputError(f"The holdings are short of {shorts}, but the run trades no shorts.")
    return held


def _report_doubts(simulation: Simulation, held: np.ndarray, member: Member) -> None:
    market, today = simulation.market, simulation.days[-1]
    date, gaps = market.dates[today], pd.Series(market.dates).diff()
    if (age := pd.Timestamp.now().normalize() - date) > max(_LONG_WEEKEND, gaps.median()):
        notify(f"The prices are stale: they end on {format_date(date)}, {age.days:,} days ago.")
    is_stale = ~market.has_price[today] & ((held != 0) | ~np.isnan(market.closes[today]))
    if is_stale.any():
        notify(
            f"The prices of {listed(np.array(market.assets)[is_stale])} are stale: there is none "
            f"on {format_date(date)}. They count at their last one, and are not traded."
        )
    if len(market.dates) < HISTORY:
        notify(
            f"The prices have {len(market.dates)} rows, and the agent looks at the last {HISTORY}."
        )
    if (period := simulation.rules.rebalance_every) > 1:
        notify(f"The agent learned to trade every {period} rows. Ask for orders that often.")
    if member.config.wrappers or hasattr(member.agent.model.policy, "lstm_actor"):
        notify("The agent's memory and wrappers start afresh, so it may act unlike a back-test.")


def _is_due(rules: Rules, today: int) -> bool:
    if rules.calendar is None or today in rules.calendar.rows:
        return True
    notify(
        f"The run rebalances on {rules.calendar.name}, and today is no such day. To trade all the "
        "same, pass --env-kwargs rebalance_every=1."
    )
    return False


def _whole(shares: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Rounded toward the smaller position, so that limits still hold, but never through 0."""
    side = np.sign(held + shares)
    rounded = np.where(side, side * np.floor(side * shares + _ROUNDING), np.trunc(shares))
    return np.where(side * (held + rounded) < 0, np.trunc(shares), rounded)


def _affordable(
    shares: np.ndarray, closes: np.ndarray, cash: float, rules: Rules, is_fractional: bool
) -> np.ndarray:
    """A cash account's purchases, cut by what rounding and least fees have left it short."""
    while not rules.margin and (shares > 0).any():
        amounts = shares * closes
        if (lack := amounts.sum() + rules.fees(amounts).sum() - cash) <= 0:
            break
        largest = amounts.argmax()
        cut = lack / closes[largest] + _ROUNDING * shares[largest]
        shares[largest] = max(shares[largest] - (cut if is_fractional else np.ceil(cut)), 0.0)
    return shares
