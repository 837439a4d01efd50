"""Orders from real holdings, of one run and of a sweep's ensemble."""

import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sb3x
from tests.toys import trending_prices

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("default::sb3x.errors.Notice")]
PRICES = trending_prices(600, 5, seed=0) * 40
TEST, FEE = slice(560, None), 1e-3
BRIEF = {"n_timesteps": 4096, "n_envs": 32, "progress_bar": False}
BRIEF["hyperparams"] = {"n_steps": 16, "batch_size": 512, "policy_kwargs": {"sparsity": 0}}


def train(folder, seed=0, **env_kwargs):
    env_kwargs |= {"prices": PRICES, "test_start": str(PRICES.index[TEST][0]), "lot_size": 0.1}
    return sb3x.train(
        "ppo", "Portfolio-v0", env_kwargs=env_kwargs, seed=seed, run_dir=folder, **BRIEF
    )


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    for seed in range(3):
        train(folder / f"seed{seed}", seed, max_weight=1)
    return folder


@pytest.fixture
def orders(cli, sweep):
    PRICES.to_csv("prices.csv")

    def run(holdings, *flags, cash=10_000, prices="prices.csv", status=0):
        Path("holdings.csv").write_text(holdings)
        files = "--prices", prices, "--holdings", "holdings.csv"
        found, output, error = cli("orders", sweep / "seed0", *files, f"--cash={cash}", *flags)
        assert found == status, error
        return json.loads(output) if "--json" in flags else output + error

    return run


def follow_as_a_broker(run, capital, **options):
    """Each day's orders fill at the next close. Purchases shrink alike if the cash is short."""
    held, cash, n_orders = pd.Series(0.0, PRICES.columns), capital, 0
    for day in range(TEST.start, len(PRICES) - 1):
        with pytest.warns(match="stale"):
            given = run.orders(prices=PRICES[: day + 1], holdings=held, cash=cash, **options)
        shares = pd.Series({each["asset"]: each["shares"] for each in given["orders"]}, dtype=float)
        shares, closes = shares.reindex(held.index, fill_value=0), PRICES.iloc[day + 1]
        sales, purchases = shares.clip(upper=0), shares.clip(lower=0)
        cash -= sales @ closes * (1 - FEE)
        assert min(given["cash_after"], *(held + shares)) >= 0
        purchases *= min(1, cash / max(purchases @ closes * (1 + FEE), 1e-9))
        purchases = purchases if options.get("fractional") else purchases // 1
        cash = max(cash - purchases @ closes * (1 + FEE), 0.0)  # But for rounding.
        held, n_orders = held + sales + purchases, n_orders + len(given["orders"])
    assert n_orders > 15
    return (cash + held @ PRICES.iloc[-1]) / capital


@pytest.mark.parametrize(("name", "fractional"), [("seed0", False), ("", True)])
def test_following_the_orders_day_by_day_gives_the_back_tests_wealth(
    sweep, tmp_path, name, fractional
):
    run = sb3x.Run(sweep / name)
    expected = 1 + run.backtest(out=tmp_path)["agent"]["total_return"]
    wealth = follow_as_a_broker(run, 1e6, fractional=fractional)
    # One share of each asset, in each direction.
    rounding = 1e-9 if fractional else 2 * PRICES.max().sum() / 1e6
    assert wealth == pytest.approx(expected, abs=rounding)


@pytest.mark.parametrize("cash", [0, 3, 250.5, 1e4, -40])
def test_orders_are_whole_sell_only_what_is_held_and_pay_their_fees(orders, cash):
    fees = "--env-kwargs", "min_fee=5", "capital=1"
    result = orders("Symbol;QUANTITY\ns0;100,5\nS3;7\n", *fees, "--json", cash=cash)
    table = pd.DataFrame(result["orders"]).set_index("asset")
    assert result["date"] == f"{PRICES.index[-1]:%Y-%m-%d}"
    assert table["shares"].dtype == int
    assert table["price"].tolist() == pytest.approx(PRICES.iloc[-1][table.index].tolist())
    assert table["side"].tolist() == ["sell" if n < 0 else "buy" for n in table["shares"]]
    assert table["shares"].add(pd.Series({"S0": 100.5, "S3": 7}), fill_value=0).min() >= 0
    spent = table["amount"] + (1e-3 * table["amount"].abs()).clip(lower=5)
    assert 0 <= result["cash_after"] == pytest.approx(cash - spent.sum())


def test_the_same_holdings_and_last_rows_give_the_same_orders_in_every_form(orders):
    PRICES.iloc[-251:, ::-1].to_csv("short.csv")
    result = orders("S1,50\n", "--json")
    assert result["orders"]
    assert orders("asset,shares\nS1,50\n", "--json", prices="short.csv") == result
    as_csv = pd.read_csv(io.StringIO(orders("S1,50\n", "--csv").partition("sb3x: note")[0]))
    pd.testing.assert_frame_equal(as_csv.drop(columns="date"), pd.DataFrame(result["orders"]))
    assert f"{result['cash_after']:,.2f}" in orders("S1,50\n")


def test_it_orders_tickers_that_it_has_never_seen(orders):
    trending_prices(300, 8, seed=1).add_prefix("=new").to_csv("new.csv")
    text = orders("=NEWs0,5\n", "--csv", prices="new.csv")
    assert len(re.findall('''"'=newS[0-7]","buy"''', text)) > 2


def test_stale_prices_and_a_day_off_the_calendar_are_named(orders):
    assert "prices are stale: they end on" in orders("S1,5\n")
    halted = PRICES.set_axis(pd.date_range(end=pd.Timestamp.now().normalize(), periods=600))
    halted.iloc[-3:, 1] = np.nan
    halted.to_csv("halted.csv")
    text = orders("S1,500\n", prices="halted.csv")
    assert ("The prices of S1 are stale" in text, "they end on" in text) == (True, False)
    assert "\nS1 " not in text
    text = orders("S1,5\n", "--env-kwargs", "rebalance_every=YE")
    assert ("No orders." in text, "today is no such day" in text) == (True, True)


@pytest.mark.parametrize(
    ("holdings", "cash", "message"),
    [
        ("S1,5\nGME,3\n", 1, "The holdings have GME, with no price"),
        ("S1,-5\n", 1e4, "short of S1"),
        ("S1,1\n", -1e4, "buys nothing"),
        ("S1,1\n", "nan", "must be a number"),
    ],
)
def test_bad_input_is_named(orders, holdings, cash, message):
    assert message in orders(holdings, cash=cash, status=2)


def test_a_market_neutral_run_orders_shorts_within_its_limits(cli):
    run = train("run", max_short=0.3, max_gross=1.5, net_exposure=[-0.1, 0.1], borrow_rate=0.01)
    assert {limit["rows_over"] for limit in run.backtest()["agent"]["limits"]} == {0}
    held = pd.Series({"S0": -600, "S1": 20}) * 40 / PRICES.iloc[-1] // 1
    held = held.dropna()
    with pytest.warns(match="stale"):
        result = run.orders(prices=PRICES, holdings=held, cash=60_000)
    amounts = pd.Series({order["asset"]: order["amount"] for order in result["orders"]})
    weights = amounts.add(held * PRICES.iloc[-1], fill_value=0).dropna() / result["wealth"]
    assert -0.3 <= weights["S0"] < 0
    assert abs(weights.sum()) < 0.1 + PRICES.iloc[-1].sum() / result["wealth"]


def test_a_sweep_is_tested_seed_by_seed_and_as_an_ensemble(cli, sweep):
    shutil.copytree(sweep, "sweep")
    result = json.loads(cli("backtest", "sweep", "--json")[1])
    assert result["ensemble"] == result["agent"]
    assert result["agent"]["members"] == ["seed_0", "seed_1", "seed_2"]
    for seed in range(3):
        alone = sb3x.Run(f"sweep/seed{seed}").result["test"]["agent"]["sharpe"]
        assert result[f"seed_{seed}"]["sharpe"] == pytest.approx(alone)
    more = json.loads(cli("backtest", "sweep", "--trials", 300, "--json")[1])
    assert (result["agent"]["trials"], more["agent"]["trials"]) == (3, 300)
    assert more["seed_0"]["deflated_sharpe"] < result["seed_0"]["deflated_sharpe"]
    page = Path("sweep/backtest/report.html").read_text()
    assert ("<td>Ensemble" in page, "<td>Seed 2" in page, "<td>Agent" in page) == (
        True,
        True,
        False,
    )

    (figures,) = sb3x.compare("sweep")["figures"]
    assert figures["Test Sharpe"] == pytest.approx(
        np.mean([result[f"seed_{n}"]["sharpe"] for n in range(3)])
    )
    assert figures["Equal weight's Sharpe"] == pytest.approx(result["equal_weight"]["sharpe"])
    assert {"Baseline", "Test drawdown"} <= figures.keys()
