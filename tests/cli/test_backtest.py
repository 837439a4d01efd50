import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sb3x
from sb3x.cli import main
from sb3x.envs import PortfolioContinuousEnv
from tests.backtest.test_figures import BASELINES, wealth_from_ledger
from tests.toys import random_prices

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("default::sb3x.errors.Notice")]
TINY = ["-n", 64, "--n-envs", 2, "--hyperparams", "n_steps=32", "batch_size=32", "n_epochs=1"]
NAMES = ["=1+1", "<b>&$x^$", "A;@B", "-C"]
NEWER = random_prices(260).set_axis(NAMES, axis=1)
PRESET = {"enforce_caps": True, "share_orders": True}
PRICES = NEWER.head(200)  # Its validation split starts at row 140, and its test split at 170.


def day(row):
    return f"{NEWER.index[row]:%Y-%m-%d}"


def train(*env_kwargs, algo="ppo", env="PortfolioContinuous-v0", prices=PRICES):
    prices.to_csv("prices.csv")
    command = ["train", "--algo", algo, "--env", env, "--run-dir", "run", *TINY]
    assert main([*map(str, command), "--env-kwargs", "prices=prices.csv", *env_kwargs]) == 0


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        train()
    return folder


@pytest.fixture
def run(cli, trained):
    """A copy of one run, with its own prices.csv."""
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace(str(trained), str(Path.cwd())))


@pytest.fixture
def backtest(cli, capsys):
    def result(*flags):
        capsys.readouterr()
        status, out, err = cli("backtest", "run", "--json", *flags)
        assert status == 0, err
        return json.loads(out, parse_constant=pytest.fail)

    return result


def sheet(name):
    table = pd.read_csv(f"run/backtest/{name}.csv")
    return table.assign(asset=[name.removeprefix("'") for name in table["asset"]])


def check_ledger(agent, prices, **rates):
    wealth = wealth_from_ledger(sheet("ledger"), prices, agent["start"], agent["cost_bps"], **rates)
    assert agent["turnover"] > 0
    assert wealth == pytest.approx(1 + agent["total_return"], abs=1e-9)
    assert sheet("ledger")["fee"].sum() == pytest.approx(agent["fees"], abs=1e-12)
    assert sheet("holdings")["amount"].sum() == pytest.approx(wealth, abs=1e-9)


def test_the_default_repeats_the_runs_test_result_beside_every_baseline(run, backtest):
    result, stored = backtest(), json.loads(Path("run/result.json").read_text())["test"]
    assert list(result) == ["agent", *BASELINES]
    for name in ("agent", "equal_weight"):
        assert {key: result[name][key] for key in stored[name]} == pytest.approx(stored[name])
    agent = result["agent"]
    assert (agent["start"], agent["end"], agent["cautions"]) == (day(170), day(199), [])
    assert "too short" in agent["verdict"]
    assert json.loads(Path("run/backtest/result.json").read_text()) == result
    check_ledger(agent, PRICES)

    costly = backtest("--env-kwargs", "cost_bps=50")
    for name, figures in result.items():
        assert figures["by_cost"][-1]["total_return"] == costly[name]["total_return"]
    assert costly["equal_weight"]["total_return"] < result["equal_weight"]["total_return"]


def test_the_terminal_and_the_page_tell_the_same_and_names_stay_text(run, cli):
    status, out, _ = cli("backtest", "run", "--split", "all", "--model", "last")
    agent = json.loads(Path("run/backtest/result.json").read_text())["agent"]
    page = Path("run/backtest/report.html").read_text()
    assert status == 0
    for shown in (out, page):
        assert "overlaps the training data: 140 of its 200 rows" in shown
        assert f"{agent['total_return']:+.1%}" in shown
        assert f"{agent['edge']['sharpe']['low']:+.2f} to" in shown
    assert page.count("<svg") == 4
    assert "&lt;b&gt;&amp;$x^$" in page
    assert not re.search(r'<b>|<script|<link|src=|href="(?!#)', page)
    written = set(pd.read_csv("run/backtest/ledger.csv")["asset"])
    assert written == {"'=1+1", "<b>&$x^$", "A;@B", "'-C"}
    assert '"A;@B"' in Path("run/backtest/ledger.csv").read_text()


def test_the_orders_are_what_the_agent_would_trade_next_at_unchanged_prices(run, backtest):
    backtest("--env-kwargs", f"end_date={day(172)}")
    standing_still = PRICES.iloc[[*range(173), 172]].set_axis(PRICES.index[:174])
    env = PortfolioContinuousEnv(standing_still, "test", test_start=day(170), **PRESET)
    agent = sb3x.load("run")
    observation, amounts = env.reset()[0], []
    for _ in range(3):
        action = agent.predict(observation, deterministic=True)[0]
        observation, *_, info = env.step(action)
        amounts.append(pd.Series(env.weights[:-1] * info["wealth"], NAMES))
    for name, expected in (("holdings", amounts[1]), ("orders", amounts[2] - amounts[1])):
        found = sheet(name).set_index("asset")["amount"].reindex(NAMES, fill_value=0)
        assert found.any()
        np.testing.assert_allclose(found, expected, atol=1e-12)
        assert set(sheet(name)["date"]) == {day(172)}


def test_newer_prices_are_matched_by_name_and_tested_after_what_the_run_saw(cli, backtest):
    train(algo="ppg")  # Its policy knows only its own assets.
    random_prices().to_csv("strangers.csv")
    assert "none of them" in cli("backtest", "run", "--prices", "strangers.csv")[2]
    NEWER.to_csv("newer.csv")
    shuffled = NEWER.iloc[:, ::-1].rename(columns={"-C": "-c"}).assign(COIN=2.0)
    shuffled.asfreq("D").assign(COIN=2.0).to_csv("shuffled.csv")
    Path("prices.csv").unlink()
    plain, matched = (backtest("--prices", name)["agent"] for name in ("newer.csv", "shuffled.csv"))
    assert (plain["start"], plain["end"], plain["cautions"]) == (day(170), day(259), [])
    assert matched["total_return"] == plain["total_return"]
    assert "not trained on COIN" in matched["cautions"][0]
    check_ledger(matched, NEWER)


def test_prices_that_lack_an_asset_or_history_or_the_runs_frequency_are_said_to(run, backtest):
    NEWER.iloc[200::5, 1:].to_csv("weekly.csv")
    agent = backtest("--prices", "weekly.csv")["agent"]
    assert (agent["start"], agent["rows"]) == (day(200), 12)
    for words in ("no column for =1+1", "0 rows before this period", "these prices have 52"):
        assert words in " ".join(agent["cautions"])


def test_a_doubt_about_the_prices_stands_once_in_the_report(run, backtest):
    prices = NEWER.copy()
    prices.iloc[230:, 0] /= 4
    prices.iloc[:, ::-1].to_csv("x.csv")
    (caution,) = backtest("--prices", "x.csv")["agent"]["cautions"]
    assert "x.csv: a jump looks like an unadjusted split" in caution


def test_a_doubt_about_the_prices_is_given_once_in_training(cli):
    prices = PRICES.copy()
    prices.iloc[90, 0] *= 3
    with pytest.warns(match="spikes for one row") as given:
        sb3x.train("random", "Portfolio-v0", env_kwargs={"prices": prices}, n_timesteps=10)
    assert len(given) == 1


def test_overlap_goes_by_the_dates_of_the_run_whatever_has_become_of_its_file(run, backtest):
    NEWER.iloc[100:].to_csv("prices.csv")
    assert backtest("--split", "all")["agent"]["overlap"] == {"train": 40, "validation": 30}
    assert "picked as the best" in backtest("--split", "validation")["agent"]["cautions"][0]
    PRICES.head(50).to_csv("older.csv")
    assert "50 of its 50 rows" in backtest("--prices", "older.csv")["agent"]["cautions"][0]


def test_a_run_without_a_record_of_its_dates_falls_back_on_its_prices(run, backtest, cli):
    Path("run/result.json").unlink()
    assert backtest()["agent"]["start"] == day(170)
    Path("prices.csv").rename("moved.csv")
    assert "may overlap" in backtest("--prices", "moved.csv")["agent"]["cautions"][0]
    assert "--split all" in cli("backtest", "run", "--prices", "moved.csv", "--split", "test")[2]


def test_a_benchmark_adds_a_regression_and_out_leaves_the_other_back_test(run, backtest):
    first = backtest()
    (7 * NEWER.iloc[:, 0]).rename("Close").to_csv("index.csv")
    result = backtest("--benchmark", "index.csv", "--out", "second")
    assert json.loads(Path("run/backtest/result.json").read_text()) == first
    returns = pd.read_csv("second/wealth.csv", index_col="date").pct_change().dropna()
    own, index = returns["agent"], NEWER.iloc[170:200, 0].pct_change().dropna().to_numpy()
    beta, alpha = np.polyfit(index, own, 1)
    spread = (own - index).std() * 252**0.5
    expected = {"alpha": 252 * alpha, "beta": beta, "tracking_error": spread}
    expected["information_ratio"] = 252 * (own - index).mean() / spread
    assert {key: result["agent"][key] for key in expected} == pytest.approx(expected)
    assert result["benchmark"]["beta"] == pytest.approx(1)


@pytest.mark.parametrize("is_enforced", [False, True])
def test_the_limits_and_their_largest_breach_are_stated(cli, backtest, is_enforced):
    rising = PRICES.copy()
    rising.iloc[175:, 0] *= 1.1 ** np.arange(1, 26)
    rising.to_csv("rising.csv")
    train("max_weight=0.2", f"enforce_caps={is_enforced}", "lot_size=0.1", env="Portfolio-v0")
    (limit,) = backtest("--prices", "rising.csv")["agent"]["limits"]
    assert (limit["limit"], limit["rows_over"] == 0) == (0.2, is_enforced)
    assert limit["breach"] == pytest.approx(0 if is_enforced else limit["extreme"] - 0.2)
    assert f"<td>{limit['extreme']:.1%}</td>" in Path("run/backtest/report.html").read_text()


def test_a_ruined_agent_is_judged_over_the_whole_period(cli, backtest):
    train(
        "max_gross=4", "net_exposure=[3.5, 4]", "max_weight=1", "lot_size=0.5", env="Portfolio-v0"
    )
    crash = PRICES.copy()
    crash.iloc[185:] *= 0.6
    crash.to_csv("crash.csv")
    agent = backtest("--prices", "crash.csv")["agent"]
    assert (agent["total_return"], agent["max_drawdown"], agent["rows"]) == (-1, 1, 30)
    assert f"The agent lost everything on {day(185)}." in agent["cautions"]


def test_two_rows_are_enough(run, backtest):
    assert backtest("--env-kwargs", f"test_start={day(198)}")["agent"]["rows"] == 2


@pytest.mark.parametrize(
    ("algo", "env"),
    [
        ("maskable_ppo", "Portfolio-v0"),
        ("ppo", "PortfolioDiscrete-v0"),
        ("ppo", "PortfolioContinuous-v0"),
    ],
)
def test_the_ledger_gives_the_final_wealth_under_every_setting(cli, backtest, algo, env):
    prices = random_prices(200, gaps=0.05)
    prices.iloc[185:, 0] = np.nan
    random_prices(200, 2, seed=1).to_csv("features.csv")
    settings = ["cash_rate=0.05", "rebalance_every=2", "delist_after=4", "features=features.csv"]
    settings += ["groups={a: {assets: [S1, S2], max_weight: 0.3}}", f"test_start={day(150)}"]
    train(*settings, algo=algo, env=env, prices=prices)
    agent = backtest()["agent"]
    check_ledger(agent, prices, cash_rate=0.05)
    stored = json.loads(Path("run/result.json").read_text())["test"]["agent"]
    assert {key: agent[key] for key in stored} == pytest.approx(stored)
    assert (agent["start"], agent["illegal_actions"]) == (day(150), 0)
    assert sheet("orders").empty
    assert "No decision is due" in Path("run/backtest/report.html").read_text()

    random_prices(200, 2).add_prefix("other").to_csv("features.csv")
    assert "trained on the features [S0, S1]" in cli("backtest", "run")[2]


def test_a_position_without_a_price_at_the_end_is_named(cli, backtest):
    prices = random_prices(200)
    prices.iloc[185:, 0] = np.nan
    train(prices=prices)
    assert "without a price (S0)" in backtest()["agent"]["cautions"][0]


def test_a_recurrent_agent_keeps_its_memory_and_its_masks(cli, backtest):
    train(algo="recurrent_ppo", env="Portfolio-v0")
    agent = backtest()["agent"]
    venv = sb3x.make_vec_env(
        "Portfolio-v0", env_kwargs={"prices": PRICES, "split": "test", **PRESET}
    )
    log_return, _ = sb3x.evaluate_policy(sb3x.load("run"), venv, 1)
    assert np.log1p(agent["total_return"]) == pytest.approx(log_return, abs=1e-6)
    assert agent["turnover"] > agent["illegal_actions"] == 0


def test_an_env_of_the_users_is_played_under_its_wrappers(cli, backtest):
    Path("mine.py").write_text(
        "import gymnasium as gym\n"
        "def make(prices, split='train'):\n"
        "    env = gym.make('PortfolioContinuous-v0', prices=prices, split=split)\n"
        "    return gym.wrappers.TransformAction(env, lambda a: a * 0 + [1, -1, -1, -1, -1], None)"
    )
    train(env="mine.py:make")
    check_ledger(backtest()["agent"], PRICES)
    assert set(sheet("ledger")["asset"]) | set(sheet("orders")["asset"]) == {NAMES[0]}


def test_walk_forward_hands_one_portfolio_to_models_that_saw_only_earlier_days(run, backtest):
    agent = backtest("--walk-forward", 2)["agent"]
    check_ledger(agent, PRICES)
    first_ledger = sheet("ledger")
    folds = [json.loads(Path(f["run"], "result.json").read_text()) for f in agent["walk_forward"]]
    assert [fold["data"]["validation"][1] for fold in folds] == [day(169), day(184)]
    wealth = pd.read_csv("run/backtest/wealth.csv", index_col="date")["agent"]
    assert wealth[day(184)] - 1 == pytest.approx(folds[0]["test"]["agent"]["total_return"])

    growths = [1 + fold["agent"]["total_return"] for fold in agent["walk_forward"]]
    assert np.prod(growths) == pytest.approx(1 + agent["total_return"])
    assert f"{day(185)} to {day(199)}" in Path("run/backtest/report.html").read_text()

    changed = PRICES.copy()
    changed.iloc[190:] *= 1.01 ** np.arange(1, 11)[:, None]
    changed.to_csv("changed.csv")
    again = backtest("--walk-forward", 2, "--prices", "changed.csv")["agent"]
    assert again["walk_forward"][0]["run"] != agent["walk_forward"][0]["run"]
    before, after = (each[each["date"] < day(190)] for each in (first_ledger, sheet("ledger")))
    pd.testing.assert_frame_equal(before, after)
    assert again["total_return"] != agent["total_return"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--prices", "absent.csv"], "absent.csv"),
        (["--benchmark", "prices.csv"], "must be one index"),
        (["--benchmark", "early.csv"], "does not cover the back-test"),
        (["--out", "run"], "something other than a back-test"),
        (["--prices", "later.csv", "--split", "train"], "fewer than 2 rows in the run's train"),
        (["--prices", "later.csv", "--walk-forward", 2], "and there are none"),
        (["--prices", "a", "--env-kwargs", "prices=b"], "given twice"),
        (["--env-kwargs", "split=all"], "Use --split"),
        (["--env-kwargs", "cost=1"], "cost_bps"),
        (["--walk-forward", 0], "from 1 to 15"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(run, cli, flags, message):
    PRICES.iloc[:180, 0].to_csv("early.csv")
    NEWER.iloc[200:].to_csv("later.csv")
    status, out, err = cli("backtest", "run", *flags)
    assert (status, out) == (2, "")
    assert message in err
    assert not Path("run/backtest").exists()


def test_only_a_portfolio_run_is_back_tested(cli):
    cli("train", "--algo", "ppo", "--env", "CartPole-v1", "--run-dir", "run", *TINY)
    status, _, err = cli("backtest", "run")
    assert status == 2
    assert "Only a portfolio run" in err
