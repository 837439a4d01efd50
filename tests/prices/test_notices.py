"""Data that loads, but would move a back-test."""

import numpy as np
import pytest

from sb3x import load_prices
from sb3x.envs import PortfolioEnv
from sb3x.errors import Notice
from tests.toys import random_prices


def only_notice(action, *args, **kwargs):
    with pytest.warns(Notice) as caught:
        action(*args, **kwargs)
    (notice,) = caught
    return str(notice.message)


@pytest.mark.parametrize("factor", [0.01, 0.5, 1.5, 10])
def test_a_spike_is_named_once_and_not_as_a_split(factor):
    prices = random_prices()
    prices.iloc[60, 1] *= factor
    assert f"reverses: S1 on {prices.index[60]:%F}" in only_notice(load_prices, prices)


def test_a_hole_is_named_whether_its_rows_are_empty_or_gone():
    prices = random_prices()
    prices.iloc[30:70] = np.nan
    span = f"from {prices.index[29]:%F} to {prices.index[70]:%F}"
    assert span in only_notice(load_prices, prices)
    assert span in only_notice(load_prices, prices.dropna())


def test_holidays_and_months_are_no_holes():
    prices = random_prices(400)
    load_prices(prices.drop(prices.index[30:37]))
    load_prices(prices.resample("ME").last())


@pytest.mark.parametrize(
    ("rows", "words"), [(slice(60), "start late"), (slice(60, None), "stop early")]
)
def test_a_feature_that_covers_part_of_the_prices_is_named(rows, words):
    features = random_prices(assets=2).set_axis(["rate", "vix"], axis=1)
    features.iloc[rows, 1] = np.nan
    notice = only_notice(PortfolioEnv, random_prices(), features=features)
    assert words in notice
    assert "vix on" in notice
    assert "rate" not in notice


def test_features_may_be_quarterly_or_end_with_their_asset():
    prices = random_prices(300, 2)
    prices.iloc[150:, 1] = np.nan
    features = prices.add_suffix(":pe").assign(gdp=prices["S0"].iloc[40::63])
    PortfolioEnv(prices, "all", features=features)
