"""Runs with `SetPolicy`: other sizes, rules, imitation, and the best of several."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import sb3x
from sb3x.errors import InputError, Notice
from sb3x.export.convert import runtime_of
from tests.set_probes import Beacon, Largest, Queue, Signs, longest_job

KNAPSACK = Path(__file__).parents[2] / "envs" / "knapsack.py"
BRIEF = {"policy": "SetPolicy", "n_steps": 8, "batch_size": 32, "eval_episodes": 8}
BRIEF |= {"policy_kwargs": {"net_arch": [8, 8]}}

pytestmark = pytest.mark.slow


def train(folder, env, hyperparams=BRIEF, algo="ppo", **more):
    settings = {"n_timesteps": 32, "n_envs": 4, "progress_bar": False, **more}
    return sb3x.train(algo, env, hyperparams=hyperparams, run_dir=folder, **settings)


@pytest.fixture(scope="module")
def tours(tmp_path_factory):
    return train(tmp_path_factory.mktemp("tours"), "TSP-v0", env_kwargs={"n_cities": 6})


def test_the_best_of_several_comes_with_actions_that_earn_it(tours, cli):
    flags = "--env-kwargs n_cities=9 --best-of 6 --json"
    result = json.loads(cli("evaluate", tours.path, *flags.split())[1])
    assert result == tours.evaluate(env_kwargs={"n_cities": 9}, best_of=6)
    greedy = tours.evaluate(env_kwargs={"n_cities": 9})
    assert result["mean_return"] > result["greedy"]["mean_return"] == greedy["mean_return"]
    assert result["baseline"] == greedy["baseline"]
    assert result["baseline"]["mean_return"] > result["random"]["mean_return"]
    assert (result["illegal_actions"], len(result["actions"])) == (0, 8)
    env = gym.make("TSP-v0", n_cities=9)
    env.reset(seed=1_000_001)
    earned = sum(env.step(action)[1] for action in result["actions"][1])
    assert earned == pytest.approx(result["returns"][1], abs=1e-5)


def test_the_best_of_different_instances_is_refused(tmp_path):
    class Unseeded(Signs):
        def reset(self, *, seed=None, options=None):
            return super().reset()

    with pytest.raises(InputError, match="the env gave another"):
        train(tmp_path, Unseeded).evaluate(best_of=2)


def test_a_model_that_does_not_fit_is_refused(tours):
    with pytest.raises(InputError, match="does not fit JobShop-v0"):
        sb3x.Run(tours.path / "model.zip").evaluate(env="JobShop-v0")


@pytest.mark.parametrize("env", [Largest, Signs])
def test_a_loaded_agent_and_its_onnx_file_play_other_sizes(env, tmp_path):
    run, larger = train(tmp_path, env), env(9)
    onnx = runtime_of(run.export(observations=10).read_bytes())
    for seed in range(5):
        seen = larger.reset(seed=seed)[0]
        mask = larger.action_masks() if env is Largest else None
        parts = seen.items() if isinstance(seen, dict) else [("", seen)]
        inputs = {f"observation/{key}".rstrip("/"): part[None] for key, part in parts}
        inputs |= {} if mask is None else {"action_mask": mask[None]}
        action = run.agent.predict(seen, deterministic=True, action_masks=mask)[0]
        assert action in larger.action_space
        np.testing.assert_equal(onnx(inputs)["action"][0], action)


def test_an_imitating_run_starts_at_its_rule_and_resumes_as_if_unbroken(tmp_path):
    options = {"imitate": f"{KNAPSACK}:most_valuable", "env_kwargs": {"n_items": 8}}
    sizes = {"imitate_steps": 500, "imitate_updates": 150, "learning_rate": 1e-3}
    whole, first = (
        train(tmp_path / str(n), f"{KNAPSACK}:Knapsack", BRIEF | sizes, n_timesteps=n, **options)
        for n in (64, 32)
    )
    result, start = whole.result, whole.progress.iloc[0]
    assert (result["rule"]["name"], start["time/total_timesteps"]) == ("most_valuable", 0)
    assert start["eval/mean_reward"] == pytest.approx(result["rule"]["mean_return"], rel=0.05)
    assert result["random"]["mean_return"] < 0.9 * result["rule"]["mean_return"]
    assert "random legal play" in (whole.path / "report.html").read_text()
    assert whole.evaluate(rule=f"{KNAPSACK}:best_ratio")["rule"]["name"] == "best_ratio"
    first.resume(n_timesteps=64, progress_bar=False)
    weights = [sb3x.load(run, "last").model.policy.parameters_to_vector() for run in (whole, first)]
    np.testing.assert_equal(*weights)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--imitate", f"{KNAPSACK}:best_raito"], "Did you mean 'best_ratio'"),
        (["--imitate", "steps.npz"], "Cannot read steps.npz"),
        (["--rule", f"{KNAPSACK}:best_ratio"], "KeyError: 'goods'"),
    ],
)
def test_a_bad_rule_stops_a_run_before_it_starts(flags, message, cli):
    status, _, error = cli(*["train", "--algo", "ppo", "--env", "TSP-v0", "--n-envs", 2], *flags)
    assert (status, message in error, Path("runs").exists()) == (2, True, False)


@pytest.mark.filterwarnings("ignore:The env's observations are flattened")
def test_a_sequence_is_checked_trained_and_played_at_another_size(tmp_path):
    assert not sb3x.check_env(Beacon).faults
    run = train(tmp_path, Queue, rule=longest_job)
    result = run.evaluate(env_kwargs={"max_rows": 9})
    assert result["rule"]["mean_return"] == 1 > result["random"]["mean_return"]
    assert run.agent.predict((np.float32([0.5, 0.5]),))[0] == 0


def test_check_and_train_suggest_it(tmp_path):
    report = sb3x.check_env(f"{KNAPSACK}:Knapsack")
    assert not report.faults
    assert "50 rows of goods, marked by present; flat: room" in report.facts["Policy"]
    with pytest.warns(Notice, match="Try --hyperparams policy=SetPolicy"):
        train(tmp_path, Largest, {"n_steps": 8, "batch_size": 32})
