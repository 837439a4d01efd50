import base64
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageSequence

from tests.toys import random_prices

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("default::sb3x.errors.Notice")]
TINY = ["-n", 32, "--n-envs", 2, "--hyperparams", "n_steps=16", "batch_size=32", "eval_episodes=3"]
HERE = Path(__file__)


class Lamp(gym.Env):
    """Turns redder for three steps. Its picture has odd sides."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = gym.spaces.Box(0, 3, (1,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.level += 1
        return np.float32([self.level]), self.np_random.random(), self.level == 3, False, {}

    def render(self):
        return np.full((21, 33, 3), (80 * self.level, 0, 0), np.uint8)


class Unlit(Lamp):
    metadata = {"render_modes": []}  # noqa: RUF012


class Blank(Lamp):
    def render(self):
        return None


@pytest.fixture
def film(cli):
    """Trains, and checks that filming leaves the result as it was. Returns that result."""

    def run(env, video, *more, algo="ppo"):
        status, _, err = cli(
            "train", "--algo", algo, "--env", env, "--run-dir", "run", *TINY, *more
        )
        assert status == 0, err
        assert "masks" not in err
        status, out, err = cli("evaluate", "run", "--json", "--video", video)
        assert status == 0, err
        assert out == cli("evaluate", "run", "--json")[1]
        return json.loads(out)

    return run


def frames_of(path):
    if path.endswith(".gif"):
        with Image.open(path) as gif:
            return np.array([frame.convert("RGB") for frame in ImageSequence.Iterator(gif)])
    capture = cv2.VideoCapture(path)
    count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    return np.array([capture.read()[1][..., ::-1] for _ in range(count)])


@pytest.mark.parametrize("video", ["out.mp4", "new folder/-a:b.gif"])
def test_a_video_holds_each_episode_from_its_first_frame_to_its_last(film, video):
    film(f"{HERE}:Lamp", video)
    expected = [(red, 0, 0) for red in (0, 80, 160, 240)] * 3
    np.testing.assert_allclose(frames_of(video)[:, 10, 16], expected, atol=6)


def test_doom_trains_with_its_preset_and_is_filmed_for_browsers(film):
    options = "--env-kwargs", "reward_scale=0.001", "frame_skip=30", "game_variables=true"
    result = film("DoomBasic-v0", "doom.mp4", *options, algo="maskable_ppo")
    assert abs(result["mean_return"]) > 1  # Scaled, it could not be.
    assert json.loads(Path("run/result.json").read_text())["mean_return"] == result["mean_return"]
    frames = frames_of("doom.mp4")
    assert frames.shape == (round(3 * result["mean_length"]) + 3, 120, 160, 3)
    data = Path("doom.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"avcC") < data.index(b"mdat")


def test_a_batched_env_is_filmed_too(film):
    random_prices(days=120).to_csv("prices.csv")
    result = film("Portfolio-v0", "out.mp4", "--env-kwargs", "prices=prices.csv")
    assert len(frames_of("out.mp4")) == 3 * (result["mean_length"] + 1)


@pytest.mark.parametrize(
    ("env", "video", "message"),
    [
        ("Lamp", "out.avi", "must end in .mp4 or .gif"),
        ("Lamp", "run/config.yaml/out.mp4", "Cannot write a video"),
        ("Unlit", "out.mp4", "no render mode 'rgb_array'"),
        ("Blank", "out.mp4", "render() returned None"),
    ],
)
def test_what_cannot_be_filmed_is_bad_input(cli, env, video, message):
    cli("train", "--algo", "ppo", "--env", f"{HERE}:{env}", "--run-dir", "run", *TINY)
    Path("out.mp4").write_text("an earlier video")
    status, _, err = cli("evaluate", "run", "--video", video)
    assert status == 2
    assert message in err
    assert Path("out.mp4").read_text() == "an earlier video"


class Dimmer(Lamp):
    """Its green shows what the episode pays."""

    def reset(self, **options):
        outcome = super().reset(**options)
        self.pay = self.np_random.integers(250)
        return outcome

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, self.pay / 3, *rest

    def render(self):
        return np.full((20, 32, 3), (80 * self.level, self.pay, 0), np.uint8)


def test_a_report_holds_a_clip_of_the_best_episode(film):
    film(f"{HERE}:Dimmer", "all.mp4", "clip=true")
    episodes = frames_of("all.mp4")[:, 10, 16].reshape(3, 4, 3)
    best = episodes[episodes[:, 0, 1].argmax()]
    np.testing.assert_allclose(frames_of("run/clip.mp4")[:, 10, 16], best, atol=6)
    clip = base64.b64encode(Path("run/clip.mp4").read_bytes()).decode()
    assert clip in Path("run/report.html").read_text("utf-8")


def test_a_run_that_cannot_be_filmed_keeps_its_result(cli):
    status, _, err = cli("train", "--algo", "ppo", "--env", f"{HERE}:Unlit", *TINY, "clip=true")
    assert (status, "The report has no clip" in err) == (0, True)


def test_watching_shows_each_step_at_the_envs_pace(cli, monkeypatch):
    shown, pauses = [], []
    monkeypatch.setattr(cv2, "imshow", lambda _, picture: shown.append(picture[0, 0].tolist()))
    monkeypatch.setattr(cv2, "waitKey", pauses.append)
    monkeypatch.setattr(cv2, "destroyAllWindows", lambda: shown.append("closed"))
    monkeypatch.setattr("sb3x.vec.video.time", SimpleNamespace(monotonic=lambda: 0.0))
    cli("train", "--algo", "ppo", "--env", f"{HERE}:Lamp", "--run-dir", "run", *TINY)
    monkeypatch.setenv("DISPLAY", ":99")
    assert cli("evaluate", "run", "--watch", "--episodes", 1)[0] == 0
    assert (shown, pauses) == ([[0, 0, 80], [0, 0, 160], [0, 0, 240], "closed"], [1, 100, 100])
    if sys.platform == "linux":
        monkeypatch.delenv("DISPLAY")
        monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
        status, _, err = cli("evaluate", "run", "--watch")
        assert (status, "no screen" in err) == (2, True)
