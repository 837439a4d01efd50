import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from skfolio.moments import LedoitWolf
from skfolio.optimization import EqualWeighted, MeanRisk
from skfolio.prior import EmpiricalPrior

from sb3x.backtest import tear_sheet
from sb3x.backtest.baselines import baselines
from sb3x.backtest.deflation import best_by_luck, chance_above, deflated_sharpe
from sb3x.backtest.edge import edge
from sb3x.backtest.ensemble import agree
from sb3x.backtest.ledger import ledger
from sb3x.backtest.measures import measures
from sb3x.backtest.minimum_variance import minimum_variance
from sb3x.backtest.summary import verdict
from sb3x.envs import PortfolioEnv
from sb3x.envs.portfolio.targets import equal_weight, follow
from tests.toys import price_table, random_prices

pytestmark = pytest.mark.slow

BASELINES = ["cash", "buy_and_hold", "equal_weight", "inverse_volatility", "minimum_variance"]
BASELINES += ["momentum", "random"]


def followed(strategy, prices, first_day=0, **env_settings):
    env = PortfolioEnv(prices, "all", **env_settings)
    days = env.rules.days[first_day:]
    if isinstance(strategy, str):
        strategy = baselines(env.market, days)[strategy]
    return follow(strategy, env.market, env.rules, days, with_positions=True)


def wealth_from_ledger(lines, prices, first_date, cost_bps, cash_rate=0.0):
    """A count of shares and cash, which takes only the dates, names and shares from the ledger."""
    closes, last_date = prices.ffill(), prices.index[-1]

    def grown(cash, since):
        return cash * (1 + cash_rate) ** ((last_date - np.datetime64(since)).days / 365)

    wealth = grown(1.0, first_date)
    for date, asset, shares in zip(lines["date"], lines["asset"], lines["shares"], strict=True):
        amount = shares * closes.loc[date, asset]
        wealth += shares * closes.loc[last_date, asset]
        wealth -= grown(amount + abs(amount) * cost_bps / 1e4, date)
    return wealth


@settings(max_examples=20)
@given(st.sampled_from(BASELINES), st.integers(0, 99), st.sampled_from([1, 4]), st.booleans())
def test_a_baselines_ledger_gives_its_final_wealth(name, seed, period, sells_delisted):
    prices = random_prices(70, 3, seed, gaps=0.1)
    prices.iloc[50:, 0] = np.nan
    rules = {"rebalance_every": period, "delist_after": 5 if sells_delisted else None}
    journal = followed(name, prices, 30, cost_bps=30, cash_rate=0.05, **rules)
    expected = wealth_from_ledger(ledger(journal), prices, prices.index[30], 30, 0.05)
    assert journal.wealth[-1] == pytest.approx(expected, abs=1e-12)
    assert np.sum(journal.weights, axis=1).max() <= 1 + 1e-12


def test_at_zero_cost_equal_weight_has_skfolios_own_figures_from_its_first_fill():
    prices = random_prices(300, 5)
    journal = followed("equal_weight", prices, cost_bps=0)
    theirs = EqualWeighted(portfolio_params={"compounded": True, "min_acceptable_return": 0})
    theirs = theirs.fit_predict(prices.iloc[1:].pct_change().dropna())
    np.testing.assert_allclose(journal.wealth[2:], theirs.cumulative_returns, rtol=1e-12)

    del (
        journal.wealth[0],
        journal.traded[0],
        journal.paid[0],
    )  # The row in which the first orders wait.
    expected = {
        "total_return": theirs.cumulative_returns[-1] - 1,
        "volatility": theirs.annualized_standard_deviation,
        "sharpe": theirs.annualized_sharpe_ratio,
        "sortino": theirs.annualized_sortino_ratio,
        "max_drawdown": theirs.max_drawdown,
        "cvar": theirs.cvar,
    }
    assert {name: measures(journal)[name] for name in expected} == pytest.approx(expected, 1e-9)


def test_the_other_figures_match_values_worked_by_hand():
    prices = price_table([[1], [1], [2], [1.5], [1.6]])
    prices.index = np.array(["2000", "2001", "2002", "2003", "2004"], "datetime64[s]")
    figures = measures(followed("buy_and_hold", prices, cost_bps=100))
    cagr = (1.6 / 1.01) ** 0.25 - 1
    expected = {"cagr": cagr, "calmar": cagr / 0.25, "fees": 1 / 101, "turnover": 1 / 1.01 / 4}
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_cash_has_no_edge_over_its_own_interest_and_a_ratio_without_risk_is_undefined():
    figures = measures(followed("cash", random_prices(), cash_rate=0.05))
    assert figures["cagr"] == pytest.approx(0.05, abs=1e-4)
    assert (figures["sharpe"], figures["sortino"], figures["calmar"]) == (0, 0, None)


def test_weights_are_exact_after_fees_and_whatever_the_agents_lots_and_caps():
    limits = {"max_weight": 0.1, "groups": {"a": {"assets": ["S0"], "max_weight": 0.05}}}
    journal = followed("equal_weight", random_prices(assets=3), cost_bps=200, **limits)
    np.testing.assert_allclose(journal.weights[1:], 1 / 3, atol=1e-14)


def test_equal_weight_shares_out_what_is_not_stuck_in_a_halt():
    nan = np.nan
    prices = price_table([[1, 1, nan], [1, 1, nan], [nan, 3, 1], [nan, 3, 1]])
    weights = followed("equal_weight", prices, cost_bps=0).weights
    np.testing.assert_allclose(weights[1:], [[0.5, 0.5, 0], [0.25, 0.75, 0], [0.25, 0.375, 0.375]])


def test_buy_and_hold_trades_once():
    lines = ledger(followed("buy_and_hold", random_prices()))
    assert (len(lines), lines["date"].nunique(), lines["amount"].nunique()) == (4, 1, 1)


def test_the_fitted_baselines_lean_to_calm_assets_and_pass_over_those_without_a_record():
    returns = np.random.default_rng(0).normal(0, [0.001, 0.002, 0.001, 0], (300, 4))
    prices = price_table(np.cumprod(1 + returns, axis=0))
    prices.iloc[:200, 2] = np.nan
    inverse = 1 / returns[31:281, :2].std(axis=0)
    for name, expected, tolerance in [
        ("inverse_volatility", inverse, 1e-9),
        ("minimum_variance", inverse**2, 0.04),
    ]:
        weights = followed(name, prices, 280).weights[-1]
        assert weights == pytest.approx([*expected / expected.sum(), 0, 0], abs=tolerance)


@pytest.mark.parametrize(("rows", "assets"), [(250, 2), (250, 30), (20, 60)])
@pytest.mark.parametrize("scale", [1e-6, 1e-2])
def test_minimum_variance_has_skfolios_weights_at_any_scale(rows, assets, scale):
    rng = np.random.default_rng(0)
    market, volatilities = rng.normal(size=(rows, 1)), rng.lognormal(0, 0.5, assets)
    returns = (market + rng.normal(size=(rows, assets))) * volatilities
    reference = MeanRisk(prior_estimator=EmpiricalPrior(covariance_estimator=LedoitWolf()))
    expected = reference.fit(returns).weights_
    np.testing.assert_allclose(minimum_variance(scale * returns), expected, atol=1e-4)


def test_minimum_variance_finds_a_perfect_hedge():
    returns = np.tile([[0.01, -0.03], [-0.01, 0.03]], (15, 1))
    assert minimum_variance(returns) == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("name", BASELINES)
def test_no_baseline_sees_the_future(name):
    prices = random_prices(130, gaps=0.05)
    other = prices.copy()
    other.iloc[91:] = random_prices(130, seed=1).iloc[91:]  # From just after a refit.
    env, other_env = (PortfolioEnv(each, "all") for each in (prices, other))
    first, second = (baselines(e.market, range(30, 130))[name] for e in (env, other_env))
    np.testing.assert_array_equal(first(90, np.zeros(4)), second(90, np.zeros(4)))
    first, second = (followed(name, each, 30).wealth for each in (prices, other))
    assert first[:61] == second[:61]


def first_asset(day, held):
    return np.arange(len(held)) == 0


def test_on_pure_noise_a_fixed_strategy_is_seldom_said_to_have_an_edge():
    verdicts = []
    for seed in range(50):
        prices = random_prices(150, 5, seed)
        verdicts.append(edge(followed(first_asset, prices), followed(equal_weight, prices)))
    assert sum(each["verdict"] == "better" for each in verdicts) <= 5
    assert sum("cannot be told from luck" in verdict(each) for each in verdicts) >= 40


def test_a_real_edge_is_found_either_way():
    prices = random_prices(500, 5)
    prices["S0"] *= 1.006 ** np.arange(500)
    ours, theirs = followed(first_asset, prices), followed(equal_weight, prices)
    found = edge(ours, theirs)
    lead = measures(ours)["sharpe"] - measures(theirs)["sharpe"]
    assert 0 < found["sharpe"]["low"] < found["sharpe"]["estimate"] == pytest.approx(lead)
    assert "beat equal weight" in verdict(found)
    assert "worse than equal weight" in verdict(edge(theirs, ours))
    assert edge(ours, ours)["verdict"] == "inconclusive"


def test_the_interval_has_the_width_that_theory_gives_for_independent_returns():
    prices = random_prices(1000, 5)
    ours, theirs = followed(first_asset, prices), followed(equal_weight, prices)
    interval = edge(ours, theirs)["yearly_return"]
    error = (ours.returns - theirs.returns).std() / 999**0.5 * 252
    assert interval["high"] - interval["low"] == pytest.approx(2 * 1.96 * error, rel=0.15)


def test_the_deflated_sharpe_ratio_of_the_papers_example():
    level = best_by_luck(variance=0.5 / 250, n_trials=100)
    assert level == pytest.approx(0.1132, abs=1e-4)
    chance = chance_above(level, 2.5 / 250**0.5, n_rows=1250, skew=-3, kurtosis=10)
    assert chance == pytest.approx(0.9004, abs=1e-4)


def test_the_best_of_many_trials_without_skill_does_not_pass():
    trials = np.random.default_rng(0).normal(size=(200, 1000))
    best = trials[trials.mean(axis=1).argmax()]
    assert deflated_sharpe(best, [], 1) > 0.99
    assert 0.2 < deflated_sharpe(best, trials, 200) < 0.8
    assert 0.2 < deflated_sharpe(best, [], 200) < 0.8


def test_momentum_holds_the_winners_of_the_year_before_the_last_month():
    prices = price_table(np.exp(np.outer(np.arange(300), [0, 3e-3, 1e-3, 2e-3])))
    prices.iloc[270:, 0] *= 1.04 ** np.arange(30)
    assert followed("momentum", prices, 289, cost_bps=0).weights[1].tolist() == [0, 1, 0, 0]


def test_the_tear_sheet_matches_values_worked_by_hand():
    closes = [1, 1, 2, 1, 1.5, 2.5, 2, 2.25]
    prices = price_table(np.c_[closes]).set_axis(pd.date_range("2020-10-15", periods=8, freq="15D"))
    journal = followed("buy_and_hold", prices, cost_bps=0)
    assert [*tear_sheet.compounded(journal, "M").values()] == pytest.approx([0, 0, 1.5, -0.1])
    assert [*tear_sheet.compounded(journal, "Y").values()] == pytest.approx([1.5, -0.1])
    assert [list(spell.values()) for spell in tear_sheet.worst_drawdowns(journal, 5)] == [
        [pytest.approx(0.5), "2020-11-14", "2020-11-29", "2020-12-29", 45],
        [pytest.approx(0.2), "2020-12-29", "2021-01-13", None, 30],
    ]
    # Returns of 1 and -0.5 have a mean of 0.25 and a deviation of 0.75 times the root of 2.
    assert tear_sheet.rolling_sharpe(journal, 2)[3] == pytest.approx((24 / 18) ** 0.5)


def test_the_assets_profits_add_up_to_the_whole():
    costs = {"cost_bps": {"S0": 90, "default": 5}, "min_fee": 1, "capital": 5000}
    journal = followed("random", random_prices(gaps=0.1), **costs)
    assert tear_sheet.profits(journal).sum() == pytest.approx(journal.wealth[-1] - 1)


def test_an_ensemble_takes_the_median_lot_the_commonest_trade_or_the_mean_weights():
    lots = np.array([[[0, 2, 2]], [[0, 2, 2]], [[2, 1, 2]], [[2, 1, 0]]])
    assert agree(lots, spaces.MultiDiscrete([3] * 3)).tolist() == [[1, 1, 2]]
    assert agree(np.array([[5], [3], [3]]), spaces.Discrete(7)).tolist() == [3]
    assert agree(np.array([[[1.0]], [[0.0]]]), spaces.Box(-1, 1, (1,))).tolist() == [[0.5]]
