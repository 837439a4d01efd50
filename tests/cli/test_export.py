"""`sb3x export`, through onnxruntime. Each conversion takes seconds, so each does many jobs."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3.common.torch_layers import FlattenExtractor

import sb3x
from sb3x.export import convert
from sb3x.wrappers.nesting import leaves
from tests.exports import Shapes, in_torch, make_run

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("default::sb3x.errors.Notice")]
ROOT = Path(__file__).parents[2]
FEW = ("--observations", 60)
TINY = {"policy_kwargs": {"net_arch": [8]}}


class Branching(FlattenExtractor):
    def forward(self, observations):
        return observations if observations.sum() > 0 else -observations


def export(cli, *flags):
    status, out, err = cli("export", "run", "--json", *flags)
    assert status == 0, err
    return json.loads(out), err


@pytest.fixture
def unconverted(monkeypatch):
    """The graph stays in torch."""
    graphs = []
    monkeypatch.setattr(convert, "to_onnx", lambda graph: graphs.append(graph) or b"graph")
    monkeypatch.setattr(convert, "runtime_of", lambda _: in_torch(graphs.pop()))


def documented_policy(path):
    page = (ROOT / "docs" / "export.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    return names["Policy"](path)


def test_the_documented_code_plays_a_recurrent_masked_nested_policy(cli, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    kwargs = {"actions": "unpaired"}
    nets = {"policy_kwargs": {"net_arch": [], "lstm_hidden_size": 6}}
    make_run(Path("run"), "recurrent_ppo", env_kwargs=kwargs, hyperparams=nets)
    result, _ = export(cli)
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    assert result["check"]["source"] == "env"
    assert (result["check"]["same_actions"], result["check"]["episodes"]) == (1000, 143)
    assert result == {
        "onnx": str(Path("run/policy.onnx")),
        "json": str(Path("run/policy.json")),
        **json.loads(Path("run/policy.json").read_text()),
    }
    specs = {spec["name"]: spec for spec in result["inputs"] + result["outputs"]}
    assert specs["action_mask"]["sizes"] == [4]
    assert specs["action/tool"]["mask_columns"] == [0, 4]
    assert specs["action/tool"]["space"] == {"type": "Discrete", "n": 4, "start": 1}
    assert specs["action/force"]["space"] == {"type": "Box", "low": 0, "high": 9}
    assert os.fsencode(ROOT) not in Path("run/policy.onnx").read_bytes()

    policy, agent, env = documented_policy("run/policy.onnx"), sb3x.load("run"), Shapes(**kwargs)
    for spec in (*policy.session.get_inputs(), *policy.session.get_outputs()):
        assert spec.shape == specs[spec.name]["shape"]
    for seed in range(2):
        (observation, info), state = env.reset(seed=seed), None
        for step in range(5):
            mask = info["action_mask"]
            action, state = agent.predict(observation, state, None, True, mask)
            parts = policy.act(observation, mask, episode_start=step == 0)
            for found, (_, expected) in zip(parts.values(), leaves(action), strict=True):
                assert found.dtype == expected.dtype
                np.testing.assert_allclose(found, expected, atol=1e-5)
            observation, *_, info = env.step(action)


def test_saturated_options_tie_as_in_torch_and_pictures_stay_as_the_env_gives_them(cli):
    kwargs = {"actions": "unpaired", "observations": "picture"}
    folder = make_run(Path("run"), "td3", env_kwargs=kwargs, hyperparams=TINY)
    agent = sb3x.load("run")
    agent.model.policy.actor.mu[-2].bias.detach()[2:] = 8.7  # Where tanh is 1 but for rounding.
    agent.save(folder.last_model)
    status, out, err = cli("export", "run", "--model", "last", "-o", "out/mine.onnx", *FEW)
    assert status == 0, err
    assert "observation: uint8 [batch, 36, 40, 3]" in out
    assert "the same action on 60 of 60 real observations" in out
    assert {path.name for path in Path("out").iterdir()} == {"mine.json", "mine.onnx"}
    assert json.loads(Path("out/mine.json").read_text())["model"] == "last"


def test_a_team_needs_no_global_state_and_leaves_a_random_group_out(cli):
    make_run(Path("run"), "random", "MPEAdversary-v0", groups={"agent": "iql"}, normalize=False)
    result, err = export(cli, *FEW)
    assert "acts for the agents [1, 2] alone" in err
    assert (result["outputs"][0]["rows"], result["outputs"][0]["shape"]) == ([1, 2], ["batch", 2])
    assert result["check"]["same_actions"] == 60
    assert result["agents"] == ["adversary_0", "agent_0", "agent_1"]
    observed = [spec["path"] for spec in result["inputs"] if spec["role"] == "observation"]
    assert observed == [["obs"], ["action_mask"], ["alive"]]
    assert result["inputs"][0]["space"] == {"type": "Box", "low": None, "high": None}


@pytest.mark.usefixtures("unconverted")
def test_wrappers_are_said_to_be_outside_the_graph(cli):
    wrappers = [{"sb3x.wrappers:FrameStack": {"frame_stack": 3}}]
    make_run(Path("run"), "ppo", "CartPole-v1", wrappers=wrappers)
    result, err = export(cli, *FEW)
    assert "Put the env under them: sb3x.wrappers:FrameStack" in err
    assert (result["wrappers"], result["inputs"][0]["shape"]) == (wrappers, ["batch", 12])
    assert export(cli, *FEW)[0] == result  # An export may replace an earlier one.


@pytest.mark.usefixtures("unconverted")
def test_without_its_env_a_run_is_checked_on_random_observations(cli):
    folder = make_run(Path("run"), "mpdqn", env_kwargs={"actions": "paired"}, hyperparams=TINY)
    folder.config.write_text(folder.config.read_text().replace("tests.exports", "absent"))
    result, err = export(cli, "-o", "out", *FEW)
    assert "checked on random observations" in err
    assert "absent" in err
    assert (result["check"]["source"], result["check"]["same_actions"]) == ("random", 60)
    assert [spec["name"] for spec in result["inputs"]] == ["observation", "action_mask"]
    assert Path("out/policy.onnx").is_file()
    assert cli("export", "run", "--env-kwargs", "masked=false")[0] == 2


@pytest.mark.usefixtures("unconverted")
def test_a_failed_check_leaves_the_earlier_export_alone(cli, monkeypatch):
    make_run(Path("run"), "dqn", hyperparams=TINY)
    Path("run/policy.onnx").write_bytes(b"earlier")
    before = set(Path("run").iterdir())
    monkeypatch.setattr(convert, "runtime_of", lambda _: lambda _: {"action": np.array([9])})
    status, out, err = cli("export", "run", "--json")
    assert (status, out) == (1, "")
    assert "differs from the original at observation 1" in err
    assert set(Path("run").iterdir()) == before
    assert Path("run/policy.onnx").read_bytes() == b"earlier"


def test_a_network_that_cannot_be_traced_is_explained(cli):
    nets = {"policy_kwargs": {"features_extractor_class": "tests.cli.test_export:Branching"}}
    make_run(Path("run"), "ppo", hyperparams=nets)
    status, _, err = cli("export", "run")
    assert status == 1
    assert "if observations.sum() > 0" in err
    assert "cannot convert this policy" in err
    assert not list(Path("run").glob("*policy*"))


@pytest.mark.parametrize(
    ("algo", "flags", "message"),
    [
        ("random", [], "no policy to export"),
        ("dqn", ["--model", "last"], "has no model.zip"),
        ("dqn", ["--observations", 0], "at least 1 observation"),
        ("dqn", ["-o", "policy.zip"], "end in .onnx"),
        ("dqn", ["-o", "package.onnx"], "would replace package.json"),
        ("dqn", [], 'pip install ".[export]"'),
    ],
)
def test_bad_input_is_named(cli, monkeypatch, algo, flags, message):
    make_run(Path("run"), algo)
    Path("package.json").write_text("{}")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    status, _, err = cli("export", "run", *flags)
    assert status == 2
    assert message in err
