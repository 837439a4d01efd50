"""What the portfolio presets add to a run."""

import json
import shutil
from math import log
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import yaml

import sb3x
from sb3x.cli import main
from sb3x.envs.portfolio.performance import equal_weight_returns
from sb3x.envs.portfolio.task import describe_behaviour
from tests.toys import price_table, random_prices

pytestmark = pytest.mark.slow

PRESET = {"enforce_caps": True, "share_orders": True}
TRAIN = ["train", "--algo", "maskable_ppo", "--env", "Portfolio-v0"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """On prices that follow the feature `tip`."""
    folder, rng = tmp_path_factory.mktemp("tilt"), np.random.default_rng(0)
    tips = rng.normal(size=(240, 6)).repeat(7, axis=0)
    price_table(np.cumprod(1 + rng.normal(0.003 * tips, 0.01), axis=0)).to_csv(folder / "p.csv")
    price_table(tips).add_suffix(":tip").to_csv(folder / "f.csv")
    data = [f"prices={folder}/p.csv", f"features={folder}/f.csv"]
    short = ["-n", "48000", "--n-envs", "128", "--hyperparams", "n_steps=16", "batch_size=2048"]
    short += ["eval_every=24000"]
    assert main([*TRAIN, "--env-kwargs", *data, *short, "--run-dir", str(folder / "run")]) == 0
    return folder


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained / "run", tmp_path / "run")


def test_the_result_is_true_wealth_beside_equal_weights_and_says_what_was_learned(run, trained):
    result = json.loads((run / "result.json").read_text())
    env = gym.make(
        "Portfolio-v0",
        prices=trained / "p.csv",
        features=trained / "f.csv",
        split="validation",
        **PRESET,
    ).unwrapped
    agent, (obs, _), is_over, weights = sb3x.load(run), env.reset(), False, []
    while not is_over:
        action, _ = agent.predict(obs, deterministic=True, action_masks=env.action_masks())
        obs, _, _, is_over, info = env.step(action)
        weights.append(env.weights)
    facts = result["behaviour"]
    assert result["mean_return"] == pytest.approx(log(info["wealth"]), abs=1e-5)
    equal_weight = equal_weight_returns(env.market, env.rules, env.rules.days).sum()
    assert result["mean_return"] > facts["equal_weight_return"] == pytest.approx(equal_weight)
    assert facts["cash"] == pytest.approx(np.mean(weights, axis=0)[-1])
    assert facts["names_held"] == np.count_nonzero(np.array(weights)[:, :-1]) / len(weights)
    assert max(facts["inputs"], key=facts["inputs"].get) == "the feature 'tip'"
    page = (run / "report.html").read_text("utf-8")
    assert "by share of wealth: the feature &#x27;tip&#x27; (" in page
    assert "<!-- Equal weight -->" in page
    assert "since no earlier one was clearly better" in page


def test_the_summary_says_so_when_no_input_matters():
    facts = {"names_held": 19.6, "assets": 20, "largest_weight": 0.08, "cash": 0.04}
    words = describe_behaviour(facts | {"turnover": 0.42, "inputs": {"a": 0.01}})
    assert "holds 20 of 20 assets" in words
    assert "trades 0.4 times its wealth a year. No input moves 5% of its wealth" in words


@pytest.mark.filterwarnings("always::sb3x.errors.Notice")
@pytest.mark.parametrize("prefix", ["other", ""])
def test_it_trades_any_number_of_assets(cli, run, prefix):
    prices = random_prices(days=600, assets=9).add_prefix(prefix)
    prices.to_csv("more.csv")
    prices.add_suffix(":tip").to_csv("tips.csv")
    data = "--env-kwargs", "prices=more.csv", "features=tips.csv"
    status, output, error = cli("evaluate", run, *data, "--json")
    assert (status, json.loads(output)["illegal_actions"]) == (0, 0)
    assert "acts on others here" in error
    assert cli("backtest", run, *data)[0] == 0
    assert set(pd.read_csv(run / "backtest/ledger.csv")["asset"]) & set(prices.columns[6:])

    env = gym.make("Portfolio-v0", prices="more.csv", features="tips.csv").unwrapped
    action, _ = sb3x.load(run).predict(env.reset()[0], action_masks=env.action_masks())
    assert action in env.action_space


def test_another_policy_keeps_the_reward_and_the_settings_that_suit_it(cli):
    def resolved(*flags):
        status, output, error = cli(*TRAIN, *flags, "--dry-run")
        assert status == 0, error
        Path("config.yaml").write_text(output)
        assert cli("train", "--config", "config.yaml", "--dry-run")[1] == output
        return yaml.safe_load(output)

    assert resolved()["env_kwargs"]["objective"] == "active_return"
    other = resolved("--hyperparams", "policy=PerAssetPolicy")
    assert (other["env_kwargs"], other["n_envs"], other["hyperparams"]["gamma"]) == (
        PRESET,
        64,
        0.9,
    )
    assert {"model_choice", "part_credit"}.isdisjoint({*other, *other["hyperparams"]})
    off = resolved("--hyperparams", "part_credit=false", "model_choice=best")
    assert (off["hyperparams"]["part_credit"], off["model_choice"]) == (False, "best")
