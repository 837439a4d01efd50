"""Each env here has one fault, which `sb3x check` must name."""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from sb3x.check import play
from sb3x.envs import ENTRY_POINTS
from tests.structured import Workshop
from tests.toys import IS_OLD_GYMNASIUM, Gates, ShutGates

EXAMPLES = Path(__file__).parents[2] / "envs"


class LateNan(Gates):
    def _draw(self):
        return super()._draw() * (np.nan if self.steps == 40 else 1)


class NanReward(Gates):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, np.nan, *rest


class Reusing(Gates):
    buffer = np.zeros(3, np.float32)

    def _draw(self):
        self.buffer[:] = super()._draw()
        return self.buffer


class OwnChance(Gates):
    rng = np.random.default_rng(0)

    def _draw(self):
        super()._draw()
        return self.rng.random(3, np.float32)


class FixedSeed(Gates):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=0)


class OldReset(Gates):
    def reset(self):
        return super().reset()[0]


class BareReset(Gates):
    def reset(self, **kwargs):
        return super().reset(**kwargs)[0]


class OldStep(Gates):
    def step(self, action):
        observation, reward, _, done, info = super().step(action)
        return observation, reward, done, info


class NoGymnasium:
    def reset(self):
        return 0

    def step(self, action):
        return 0, 0.0, False, {}


class TooWide(Gates):
    def _draw(self):
        return super()._draw() * 3


class Crashing(Gates):
    def step(self, action):
        return super().step(action) if self.steps < 20 else 1 / 0


class Unbounded(Workshop):
    def __init__(self):
        super().__init__()
        self.action_space["force"] = spaces.Box(0, np.inf)


class SharedInfo(Gates):
    shared = {"log": []}  # noqa: RUF012

    def info(self):
        return self.shared


@pytest.fixture(autouse=True)
def short_play(monkeypatch):
    monkeypatch.setattr(play, "_MOST_STEPS", 60)


@pytest.mark.parametrize("is_registered", [False, True], ids=["callable", "registered"])
@pytest.mark.parametrize(
    ("env", "fault"),
    [
        (ShutGates, "all False"),
        (LateNan, "NaN came up in observation at step 40"),
        (NanReward, "NaN came up in the reward"),
        (Reusing, "reuses its observation buffer"),
        (OwnChance, "Seeding has no effect"),
        (FixedSeed, "Seeding has no effect"),
        (OldReset, "Old gym API: reset() must take"),
        (BareReset, "Old gym API: reset() must return"),
        (OldStep, "Old gym API: step()"),
        (NoGymnasium, "Old gym API: the env does not derive"),
        (TooWide, "observation is not in Box"),
        (Crashing, "ZeroDivisionError"),
        (Unbounded, "action['force'] is Box(0.0, inf"),
        *([] if IS_OLD_GYMNASIUM else [(SharedInfo, "Gymnasium's checker")]),
    ],
)
def test_a_fault_is_named_and_exits_1(cli, monkeypatch, env, fault, is_registered):
    spec = gym.envs.registration.EnvSpec("Faulty-v0", env, max_episode_steps=50)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    status, out, err = cli("check", spec.id if is_registered else f"{__file__}:{env.__name__}")
    (line,) = [line for line in out.splitlines() if line.startswith("FAULT")]
    assert fault in line
    assert (status, "has 1 fault" in err) == (1, True)


def test_a_file_that_imports_the_old_gym_has_a_fault(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "gym", None)
    Path("old.py").write_text("import gym")
    status, out, _ = cli("check", "old.py:Env")
    assert (status, "Old gym API: it imports gym" in out) == (1, True)


@pytest.mark.parametrize(
    "env",
    [
        *(name for name in ENTRY_POINTS if not name.startswith("Doom")),
        "DoomBasic-v0",
        f"{EXAMPLES}/warehouse.py:Warehouse",
        f"{EXAMPLES}/text_sampler.py:NamedKnobs",
        f"{EXAMPLES}/text_sampler.py:TupleKnobs",
    ],
    ids=lambda env: env.rpartition(":")[2],
)
def test_our_envs_pass(cli, env):
    status, out, _ = cli("check", env)
    assert (status, out.splitlines()[-1]) == (0, "No faults found."), out


def test_the_report_says_how_the_env_would_be_trained(cli):
    arguments = ["--env-kwargs", "force=false", "form=info"]
    status, out, _ = cli("check", "tests.structured:Cluttered", *arguments)
    facts = dict(line.split(maxsplit=1) for line in out.splitlines() if line)
    assert status == 0, out
    assert "MultiDiscrete([4 3])" in facts["Wrapping"]
    assert "observation['order']" in facts["Wrapping"]
    assert facts["Masks"] == "info['action_mask']"
    assert "steps/s" in facts["Speed"]
    assert "maskable_ppo" in facts["Algorithms"]
    assert "td3" not in facts["Algorithms"]
    assert "trpo" not in facts["Algorithms"]  # It would ignore the masks.
