"""Enforced caps, margin, costs by asset, a changing cash rate, and the calendar."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sb3x
from sb3x.envs import PortfolioContinuousEnv, PortfolioDiscreteEnv, PortfolioEnv
from sb3x.envs.portfolio.journal import Journal
from sb3x.envs.portfolio.orders import BUY, HOLD, SELL
from sb3x.errors import InputError, Notice
from tests.envs.test_portfolio import env_classes, play, seeds, started
from tests.toys import legal_action, price_table, random_prices

pytestmark = pytest.mark.slow

CAPITAL = 10_000
GROUPS = {"a": {"assets": ["S0", "S1"], "max_weight": 0.4}}
GROUPS["b"] = {"assets": ["S1", "S2", "S3"], "max_weight": 0.7}
NEUTRAL = {"max_short": 0.25, "max_gross": 1.0, "net_exposure": (-0.1, 0.1), "borrow_rate": 0.3}
LEVERED = {"max_gross": 1.2, "borrow_rate": 0.5}
options = st.fixed_dictionaries(
    {"enforce_caps": st.booleans(), "share_orders": st.booleans()},
    optional={
        "cost_bps": st.sampled_from([0, 300, {"S1": 500, "default": 20}]),
        "min_fee": st.sampled_from([1, 40]),
        "groups": st.just(GROUPS),
        "rebalance_every": st.sampled_from([3, "W-FRI"]),
    },
)
margins = st.sampled_from([{}, NEUTRAL, LEVERED, {"max_short": 0.5, "max_gross": 3}])


def wild_prices(seed, gaps=0.0):
    return random_prices(40, 5, seed, gaps) ** 4


def make(env_class, prices, **settings):
    return env_class(prices, "all", lot_size=0.2, max_weight=0.3, capital=CAPITAL, **settings)


@pytest.mark.filterwarnings("ignore::sb3x.errors.Notice")
@settings(max_examples=150)
@given(env_classes, seeds, options, margins, st.sampled_from([0.0, 0.15]))
def test_the_books_agree_with_a_count_of_shares_and_money(env_class, seed, options, margin, gaps):
    prices = wild_prices(seed, gaps)
    rates = pd.Series(np.linspace(-0.1, 0.4, 40), prices.index)
    env = make(env_class, prices, cash_rate=rates, **options, **margin)
    journal = Journal(env.simulator, with_positions=True)
    rng, total, is_over = np.random.default_rng(seed), 0.0, False
    env.reset(seed=seed)
    while not is_over:
        observation, reward, terminated, truncated, _ = env.step(legal_action(env, rng))
        total, is_over = total + reward, terminated or truncated
        assert observation in env.observation_space
    costs = options.get("cost_bps", 10)
    rate = np.array([20, 500, 20, 20, 20] if isinstance(costs, dict) else costs) / 1e4
    closes, shares, cash = prices.ffill().fillna(1.0).to_numpy(), np.zeros(5), float(CAPITAL)
    for day in range(1, len(journal.wealth)):
        years = (prices.index[day] - prices.index[day - 1]).days / 365
        borrowed = np.maximum(-shares * closes[day - 1], 0).sum() + max(-cash, 0)
        fees = borrowed * ((1 + margin.get("borrow_rate", 0)) ** years - 1)
        trades = journal.trades[day] * CAPITAL
        fees += np.maximum(np.abs(trades) * rate, (trades != 0) * options.get("min_fee", 0)).sum()
        cash = cash * (1 + rates.iloc[day - 1]) ** years - trades.sum() - fees
        shares += trades / closes[day]
        wealth = cash + shares @ closes[day]
        assert journal.wealth[day] * CAPITAL == pytest.approx(max(wealth, 0), abs=1e-6)
        if wealth > 0:
            assert journal.weights[day] == pytest.approx(shares * closes[day] / wealth, abs=1e-9)
            assert journal.fees[day] * CAPITAL == pytest.approx(fees, abs=1e-6)
        assert not trades[prices.iloc[day].isna()].any()
        assert margin or (cash > -1e-6 and shares.min() > -1e-9)
    assert total == pytest.approx(math.log(max(journal.wealth[-1], 1e-6)), abs=1e-9)


@pytest.mark.filterwarnings("ignore::sb3x.errors.Notice")
@settings(max_examples=150)
@given(env_classes, seeds, options, margins)
def test_no_enforced_limit_is_exceeded_after_a_fill(env_class, seed, options, margin):
    options = options | {"enforce_caps": True, "rebalance_every": 1}
    days = play(make(env_class, wild_prices(seed), **options, **margin), seed)
    weights = np.array([day[-1][:-1] for day in days])
    low, high = margin.get("net_exposure", (-9, 9))
    beyond = [
        weights.max() - 0.3,
        -weights.min() - margin.get("max_short", 0),
        np.abs(weights).sum(axis=1).max() - margin.get("max_gross", 1),
        low - weights.sum(axis=1).min(),
        weights.sum(axis=1).max() - high,
    ]
    if "groups" in options:
        beyond += [np.abs(weights[:, :2]).sum(axis=1).max() - 0.4]
        beyond += [np.abs(weights[:, 1:4]).sum(axis=1).max() - 0.7]
    assert weights.any()
    assert max(beyond) < 1e-11


@pytest.mark.filterwarnings("ignore::sb3x.errors.Notice")
@settings(max_examples=25)
@given(env_classes, seeds, options, margins)
def test_a_batch_steps_as_its_envs_would_alone(env_class, seed, options, margin):
    kwargs = {"prices": wild_prices(seed, 0.1), "split": "all", "capital": CAPITAL}
    kwargs |= {"episode_length": 4, "objective": "active_return", **options, **margin}
    venv, envs = (
        sb3x.make_vec_env(env_class, 3, seed, env_kwargs=kwargs),
        [env_class(**kwargs) for _ in range(3)],
    )
    rng = np.random.default_rng(seed)
    venv.reset()
    for lane, env in enumerate(envs):
        env.reset(seed=seed + lane)
    for _ in range(3):
        actions = np.array([legal_action(env, rng) for env in envs])
        observations, rewards, *_ = zip(*map(env_class.step, envs, actions), strict=True)
        found = venv.step(actions)
        np.testing.assert_allclose(found[0], observations, atol=1e-6)
        np.testing.assert_allclose(found[1], rewards, atol=1e-6)


@given(env_classes, seeds)
def test_caps_that_are_never_reached_change_nothing(env_class, seed):
    envs = [
        env_class(
            random_prices(30, 4, seed), "all", 80, lot_size=0.15, max_weight=1, enforce_caps=each
        )
        for each in (False, True)
    ]
    plain, enforced = ([day[-1] for day in play(env, seed)] for env in envs)
    np.testing.assert_allclose(plain, enforced, atol=1e-12)


def test_a_position_that_drifts_up_is_trimmed_to_its_cap_at_the_next_fill():
    env = started([[1], [1], [3], [3]], cost_bps=0, lot_size=0.2, max_weight=0.2, enforce_caps=True)
    env.step([BUY])
    assert env.step([HOLD])[4]["wealth"] == pytest.approx(1.4)
    assert env.weights == pytest.approx([0.2, 0.8])


def test_a_share_order_is_sized_at_the_close_on_which_it_is_given():
    env = started([[10], [20], [20]], cost_bps=0, lot_size=0.25, share_orders=True)
    env.step([BUY])
    assert env.weights == pytest.approx([0.5, 0.5])


def test_a_short_gains_on_a_fall_and_its_masks_keep_to_the_limits():
    limits = {"max_short": 0.25, "max_gross": 0.75, "net_exposure": (-0.25, 0.25)}
    prices = [[8, 1, 1]] * 5 + [[4, 1, 1]]
    env = started(prices, cost_bps=0, lot_size=0.25, max_weight=0.5, **limits)
    assert env.action_masks().all()
    env.step([SELL, HOLD, HOLD])  # At the least net exposure.
    assert env.action_masks().tolist() == [0, 1, 1] * 3
    env.step([HOLD, BUY, HOLD])  # At the cap on one short.
    assert env.action_masks().tolist() == [0, 1, 1, 1, 1, 1, 1, 1, 1]
    env.step([HOLD, HOLD, SELL])  # At the most gross exposure, and the least net.
    assert env.action_masks().tolist() == [0, 1, 1, 0, 1, 0, 0, 1, 1]
    env.step([HOLD] * 3)
    assert env.step([HOLD] * 3)[4]["wealth"] == 1.125


@pytest.mark.parametrize("period", [1, 2])
def test_wealth_that_reaches_zero_ends_the_episode(period):
    prices = [[1]] * (period + 1) + [[2.5]] * 4
    env = started(prices, PortfolioContinuousEnv, max_short=1, cost_bps=0, rebalance_every=period)
    assert not env.step([-1, 0])[2]
    observation, reward, terminated, truncated, info = env.step([-1, 0])
    assert (terminated, truncated, info["wealth"]) == (True, False, 0)
    assert (reward, observation[-2:].tolist()) == (pytest.approx(math.log(1e-6)), [0, 1])


@pytest.mark.parametrize(
    ("calendar", "expected"),
    [
        ("W-FRI", "03-19 03-26 04-01 04-09"),  # Good Friday gives way to Thursday.
        ("w-mon", "03-22 03-29 04-05 04-12"),
        ("ME", "03-31"),
        ("monthly", "03-31"),
        ("MS", "04-01"),
    ],
)
def test_decisions_fall_on_the_calendars_days(calendar, expected):
    dates = pd.bdate_range("2021-03-17", "2021-04-14").drop("2021-04-02")
    prices = random_prices(len(dates)).set_axis(dates)
    env = PortfolioDiscreteEnv(prices, "all", rebalance_every=calendar, render_mode="rgb_array")
    seen = [f"{day[3]['date']:%m-%d}" for day in play(env, 0)]
    assert seen == ["03-17", *expected.split(), "04-14"]
    assert len(env.simulator.wealth_so_far(())) == len(seen)


def test_training_episodes_start_on_the_calendars_days_too():
    env = PortfolioEnv(random_prices(300), rebalance_every="W-FRI", episode_length=3)
    episodes = [[day[3]["date"] for day in play(env, seed)] for seed in range(5)]
    assert {len(dates) for dates in episodes} == {4}
    assert {date.day_name() for dates in episodes for date in dates[1:-1]} == {"Friday"}
    assert len({dates[0] for dates in episodes}) > 1


def test_a_file_of_cash_rates_that_starts_late_is_named(tmp_path):
    prices = price_table(np.ones((4, 1))).set_axis(
        pd.date_range("2021-01-01", periods=4, freq="365D")
    )
    (tmp_path / "rates.csv").write_text("date,rate\n2022-12-01,0.1\n2023-12-01,0.2\n")
    with pytest.warns(Notice, match="starts on 2022-12-01"):
        env = PortfolioEnv(prices, "all", cash_rate=tmp_path / "rates.csv")
    env.reset()
    assert [env.step([HOLD])[4]["wealth"] for _ in range(3)] == pytest.approx([1, 1, 1.1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"enforce_caps": "no"}, "true or false"),
        ({"max_short": 2}, "max_short is a share"),
        ({"max_gross": 0}, "max_gross is a multiple"),
        ({"net_exposure": 0}, "the least and the most"),
        ({"net_exposure": [2, 3]}, "No portfolio has"),
        ({"net_exposure": [0, 0], "max_short": 0.1}, "0.01 wide or more"),
        ({"borrow_rate": 0.01}, "needs max_short"),
        ({"min_fee": 1}, "needs capital"),
        ({"cost_bps": {"S0": 1}}, "nothing for S1, S2, S3"),
        ({"cost_bps": {"s0": 1, "default": 1}}, "Did you mean 'S0'"),
        ({"cash_rate": random_prices()["S0"] + 2}, "Divide percentages by 100"),
        ({"rebalance_every": "2W"}, "a calendar such as"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        PortfolioEnv(random_prices(), **settings)
