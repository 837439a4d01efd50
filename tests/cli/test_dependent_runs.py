"""Every command on an env whose choices depend on each other, and runs of mixed actions."""

import json
from pathlib import Path

import numpy as np
import pytest

import sb3x
from envs.dispatcher import Dispatcher
from tests.resumes import as_if_killed, assert_same_training
from tests.structured import Errands

pytestmark = pytest.mark.filterwarnings("default::sb3x.errors.Notice")
DISPATCHER = f"{Path(__file__).parents[2]}/envs/dispatcher.py:Dispatcher"
QUICK = ["-n", 64, "--n-envs", 2, "--hyperparams", "n_steps=16", "n_epochs=1", "eval_episodes=2"]


class DeadEnd(Errands):
    def action_masks_after(self, chosen):
        return super().action_masks_after(chosen) & (chosen != (2,))


def test_check_plays_legally_and_lists_the_algorithms_that_can():
    report = sb3x.check_env("tests.structured:Errands", env_kwargs={"form": "tuple"})
    assert not report.faults
    assert report.facts["Masks"] == "Errands.action_masks_after()"
    assert report.facts["Algorithms"] == "maskable_ppo, ppo, recurrent_ppo, ppg, a2c, pg, random"
    (fault,) = sb3x.check_env(DeadEnd).faults
    assert "(2,), are a dead end" in fault


def test_an_algorithm_without_masks_is_refused(cli):
    status, _, error = cli("train", "--algo", "trpo", "--env", DISPATCHER)
    assert (status, "would take illegal actions" in error) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["started", "mixed"])
def test_a_run_resumes_exactly_and_its_agent_takes_the_method(cli, form):
    flags = "--env", "tests.structured:Errands", "--env-kwargs", f"form={form}"
    flags += "--algo", "ppo", "--run-dir", "run", "--checkpoint-every", 32
    assert cli("train", *flags, *QUICK)[0] == 0
    as_if_killed("run", "killed", after=32)
    assert cli("train", "--resume", "killed")[0] == 0
    assert_same_training("run", "killed")

    agent, env = sb3x.load("run"), Errands(form)
    observation, _ = env.reset(seed=0)
    for _ in range(5):  # The env raises at an illegal action.
        action, _ = agent.predict(observation, action_masks=env.action_masks_after)
        observation = env.step(action)[0]


@pytest.mark.slow
def test_the_example_is_scored_beside_its_rule_and_its_graph_runs_once_for_each_choice(cli):
    import onnxruntime

    flags = "--algo", "ppo", "--env", DISPATCHER, "--run-dir", "run"
    assert cli("train", *flags, *QUICK, "policy=SetPolicy")[0] == 0
    result = sb3x.Run("run").result
    assert result["baseline"]["mean_return"] > result["random"]["mean_return"]
    assert [each["illegal_actions"] for each in (result, result["baseline"], result["random"])] == [
        0
    ] * 3

    status, out, error = cli("export", "run", "--observations", 20, "--json")
    assert status == 0, error
    assert json.loads(out)["inputs"][-1]["dependent"]
    session, agent = onnxruntime.InferenceSession("run/policy.onnx"), sb3x.load("run")
    env = Dispatcher(n_jobs=7, n_machines=5)  # The graph takes any numbers of rows.
    observation, _ = env.reset(seed=0)
    for _ in range(7):
        inputs = {f"observation/{key}": part[None] for key, part in observation.items()}
        rows, chosen = [np.ones(size, bool) for size in env.action_space.nvec], ()
        for index in range(len(rows)):
            rows[index] = env.action_masks_after(chosen)
            (action,) = session.run(None, inputs | {"action_mask": np.concatenate(rows)[None]})[0]
            chosen = tuple(action[: index + 1])
        expected, _ = agent.predict(observation, None, None, True, env.action_masks_after)
        assert action.tolist() == expected.tolist()
        observation = env.step(action)[0]
