"""The user's own algorithms, policies, callbacks and log writers, from files."""

import json
import re
from pathlib import Path

import pytest
import yaml

import sb3x
from tests.resumes import as_if_killed, assert_same_training, logs

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[2] / "docs/extending.md"
MINE = ["--algo", "annealed.py:AnnealedPPO", "--env", "CartPole-v1"]
TINY = ["-n", 128, "--n-envs", 2, "--hyperparams", "n_steps=16", "batch_size=16", "n_epochs=1"]
PARTS = """
import stable_baselines3
import torch as th
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
import sb3x

class WidePolicy(ActorCriticPolicy):
    def __init__(self, *args, width: int = 4, **kwargs):
        super().__init__(*args, net_arch=[width], **kwargs)

class Encoder(BaseFeaturesExtractor):
    def __init__(self, observation_space, features_dim):
        super().__init__(observation_space, features_dim)
        self.linear = th.nn.Linear(4, features_dim)
    def forward(self, observations):
        return self.linear(observations)

def warm_start(left):
    return 0.125

class Count(BaseCallback):
    def __init__(self, stop_at=10**9):
        super().__init__()
        self.seen, self.stop_at = [], stop_at
    def _on_step(self):
        self.seen.append(self.num_timesteps)
        self.logger.record("mine/calls", len(self.seen))
        return self.num_timesteps < self.stop_at

class Steps(KVWriter):
    def __init__(self, folder):
        self.file = (folder / "steps.txt").open("a")
    def write(self, key_values, key_excluded, step=0):
        print(step, file=self.file)
    def close(self):
        self.file.close()

class Patient(sb3x.PPO):
    def __init__(self, *args, gamma: float = 0.5, **kwargs):
        super().__init__(*args, gamma=gamma, n_epochs=3, **kwargs)

class Stock(stable_baselines3.PPO):
    pass

class Demanding(sb3x.PPO):
    def __init__(self, policy, env, bonus, **kwargs):
        super().__init__(policy, env, **kwargs)
"""


def block(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]


@pytest.fixture
def ok(cli):
    Path("annealed.py").write_text(block("python"))
    Path("nets.py").write_text(PARTS)

    def run(*arguments):
        status, output, error = cli(*arguments)
        assert status == 0, error
        return output

    return run


def test_the_manuals_subclass_trains_and_resumes_exactly_with_its_callback(ok, monkeypatch):
    more = "ent_start=0.4", "--checkpoint-every", 32, "--callback", "nets.py:Count"
    ok("train", *MINE, *TINY, *more, "--run-dir", "run")
    assert logs()["train/ent_coef"].dropna().tolist() == pytest.approx([0.3, 0.2, 0.1, 0.0])
    assert logs()["mine/calls"].max() == 64
    as_if_killed("run", "elsewhere/run", after=64)
    monkeypatch.chdir("elsewhere")
    ok("train", "--resume", "run")
    assert_same_training("run", "../run")
    assert sb3x.load("run").model.ent_start == 0.4


def test_the_manuals_subclass_sweeps(ok):
    outcome = json.loads(ok("sweep", *MINE, *TINY, "--grid", "ent_start=0.1,0.2", "--json"))
    names = [group["name"] for group in outcome["comparison"]["groups"]]
    assert names == [f"annealed.py:AnnealedPPO ent_start={start}" for start in (0.1, 0.2)]
    assert sb3x.load(outcome["jobs"][1]["run"]).model.ent_start == 0.2
    Path("annealed.py").write_text(block("python") + "# Changed.\n")
    with pytest.warns(match="annealed.py has changed"):
        plan = sb3x.sweep(
            *MINE[1::2], config=f"{outcome['jobs'][0]['run']}/config.yaml", dry_run=True
        )
    assert plan["state"].tolist() == ["to run"]


def test_a_subclass_takes_its_bases_preset_but_for_what_it_sets(ok):
    def settings(algo):
        return yaml.safe_load(ok("train", "--algo", algo, *MINE[2:], "--dry-run"))["hyperparams"]

    base = settings("ppo")
    assert settings(MINE[1]) == base | {"ent_start": 0.05, "ent_end": 0.0}
    assert settings("nets.py:Stock") == settings("sb3x:PPO") == base
    del base["n_epochs"]
    assert settings("nets.py:Patient") == base | {"gamma": 0.5}


def test_the_manuals_policy_extractor_and_schedule_come_from_a_file(ok):
    Path("mine.yaml").write_text(block("yaml"))
    ok("train", "--config", "mine.yaml", *TINY, "clip_range=0.2", "--run-dir", "run")
    ok("train", "--resume", "run", "-n", 160)
    layer = sb3x.load("run").model.policy.mlp_extractor.policy_net[0]
    assert layer.weight.shape == (256, 32)
    assert set(logs()["train/learning_rate"].dropna()) == {0.125}


def test_a_callback_ends_a_run_and_writers_get_every_row(ok):
    Path("mine.yaml").write_text("callbacks: [{nets.py:Count: {stop_at: 70}}]")
    writers = "--log-writer", "json", "csv", "nets.py:Steps"
    ok(
        "train",
        "--algo",
        "nets.py:Stock",
        *MINE[2:],
        *TINY,
        "--config",
        "mine.yaml",
        *writers,
        "--run-dir",
        "run",
    )
    assert sb3x.Run("run").result["timesteps"] == 70
    steps = Path("run/steps.txt").read_text().split()
    assert steps == ["32", "64", "70"]
    assert len(Path("run/progress.json").read_text().splitlines()) == len(logs()) == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--hyperparams ent_stat=1", "Did you mean 'ent_start'"),
        ("--hyperparams ent_start=high", "ent_start='high'"),
        ("--algo annealed.py:Annealed", "Did you mean 'AnnealedPPO'"),
        ("--algo nets.py:Count", "is no algorithm"),
        ("--algo nets.py:Demanding", "bonus is missing"),
        ("--algo nets.py:Demanding --hyperparams bonus=1", "Give its own arguments defaults"),
        ("--algo nets.py:Patient --hyperparams n_epochs=2", "Unknown"),
        ("--algo nets.py:Stock --env tests.toys:FlatGates", "has action masks"),
        ("--hyperparams policy=nets.py:WidePolicy policy_kwargs.depth=2", "KEY=VALUE"),
        ("--callback nets.py:Cont", "Did you mean 'Count'"),
        ("--callback nets.py:Steps", "is no BaseCallback"),
        ("--log-writer mlflow", "file.py:Class"),
        ("--init-from nowhere", "not a run folder"),
    ],
)
def test_bad_code_is_named_before_anything_is_written(cli, ok, flags, message):
    status, _, error = cli("train", *MINE, "-n", 1, *flags.split(), "--run-dir", "run")
    assert (status, message in error, Path("run").exists()) == (2, True, False), error
