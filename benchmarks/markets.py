"""Made-up markets with a weak edge or none, each beside the plain rule that trades it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

TRAIN, VALIDATION, TEST = 5_000, 1_000, 20_000
DAYS = TRAIN + VALIDATION + TEST
DATES = pd.bdate_range("1950-01-02", periods=DAYS)
HALF_LIFE = 60

Rule = Callable[[int], np.ndarray | None]
"""From a day, a score for each asset to hold it in proportion to, or None to make no trade."""


class Market(NamedTuple):
    returns: np.ndarray
    """`[day, asset]`."""
    rule: Rule
    features: dict[str, np.ndarray] = {}  # noqa: RUF012

    def env_kwargs(self, folder: Path) -> dict[str, Any]:
        """Writes its files to `folder`."""
        tables = {"prices": _table(100 * np.cumprod(1 + self.returns, axis=0))}
        if own := [_table(each).add_suffix(f":{name}") for name, each in self.features.items()]:
            tables["features"] = pd.concat(own, axis=1)
        for name, table in tables.items():
            table.to_parquet(folder / f"{name}.parquet")
        return {
            **{name: str(folder / f"{name}.parquet") for name in tables},
            "validation_start": f"{DATES[TRAIN]:%Y-%m-%d}",
            "test_start": f"{DATES[TRAIN + VALIDATION]:%Y-%m-%d}",
        }


def momentum(rng: np.random.Generator, signal: float, assets: int = 20) -> Market:
    """Each asset has a hidden drift, whose deviation is `signal` times the asset's own noise."""
    returns = _returns(rng, _noise(rng, assets) + signal * _slow(rng, assets))
    own = pd.DataFrame(returns - returns.mean(axis=1, keepdims=True))
    scores = own.ewm(halflife=HALF_LIFE).mean() / own.ewm(halflife=HALF_LIFE).std()
    return Market(returns, _best(scores.to_numpy(), every=20))


def reversal(rng: np.random.Generator, share: float = 0.2) -> Market:
    """That `share` of each day's own noise is given back over the next five days."""
    returns = _returns(rng, lfilter([1, *[-share / 5] * 5], 1, _noise(rng, 20), axis=0))
    own = pd.DataFrame(returns - returns.mean(axis=1, keepdims=True))
    return Market(returns, _best(-(own.rolling(5).sum() / own.expanding().std()).to_numpy(), 5))


def feature(rng: np.random.Generator, edge: Callable[[np.ndarray], np.ndarray]) -> Market:
    """The drift is a function of the user's feature. A second feature means nothing."""
    features = {"useful": _slow(rng, 20), "useless": _slow(rng, 20)}
    drift = edge(features["useful"])
    returns = _returns(rng, _noise(rng, 20) + np.roll(drift, 1, axis=0))
    return Market(returns, _best(drift, every=20), features)


def bear_spells(rng: np.random.Generator) -> Market:
    """All assets rise or fall by 0.15% a day together, and turn about every 250 days."""
    drift = 0.0015 * np.where(rng.random((DAYS, 1)) < 1 / 250, -1, 1).cumprod(axis=0)
    returns = _returns(rng, _noise(rng, 20)) - 0.0004 + drift
    is_rising = pd.Series(returns.mean(axis=1)).rolling(60, min_periods=1).sum().to_numpy() > 0
    return Market(returns, lambda day: None if day % 5 else np.full(20, float(is_rising[day])))


KINDS: dict[str, Callable[[np.random.Generator], Market]] = {
    "nothing": partial(momentum, signal=0.0),
    "momentum": partial(momentum, signal=0.06),
    "reversal": reversal,
    "feature": partial(feature, edge=lambda value: 0.025 * value),
    "negative_feature": partial(feature, edge=lambda value: -0.025 * value),
    "v_shaped_feature": partial(feature, edge=lambda value: 0.05 * (np.abs(value) - 0.8)),
    "momentum_of_50": partial(momentum, signal=0.06, assets=50),
    "bear_spells": bear_spells,
}


def make(kind: str, seed: int) -> Market:
    return KINDS[kind](np.random.default_rng([seed, *kind.encode()]))


def _table(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, DATES).add_prefix("S")


def _noise(rng: np.random.Generator, assets: int) -> np.ndarray:
    return rng.standard_normal((DAYS, assets))


def _slow(rng: np.random.Generator, assets: int) -> np.ndarray:
    """AR(1), with a deviation of 1."""
    kept = 0.5 ** (1 / HALF_LIFE)
    shocks = _noise(rng, assets)
    shocks[1:] *= (1 - kept**2) ** 0.5
    return lfilter([1], [1, -kept], shocks, axis=0)


def _returns(rng: np.random.Generator, own: np.ndarray) -> np.ndarray:
    """0.04%, a common factor of 1%, and `own` times 1 to 2%."""
    return 0.0004 + 0.01 * _noise(rng, 1) + own * rng.uniform(0.01, 0.02, own.shape[1])


def _best(scores: np.ndarray, every: int) -> Rule:
    """Equal weights in the best 30%, redone every so many days, and left alone between."""
    return lambda day: None if day % every else 1.0 * (scores[day] > np.quantile(scores[day], 0.7))
