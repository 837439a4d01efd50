import subprocess
import sys
from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from sb3x.errors import InputError
from sb3x.wrappers import FrameSkip, FrameStack, PreprocessFrame
from sb3x.wrappers.pictures import import_opencv
from tests.toys import IS_OLD_GYMNASIUM


class Slides(gym.Env):
    """Shows the given pictures in turn, always in the same buffer."""

    def __init__(self, pictures, in_dict=False):
        self._pictures, self._in_dict = np.asarray(pictures), in_dict
        self._buffer = self._pictures[0].copy()
        picture = spaces.Box(0, 255, self._buffer.shape, self._buffer.dtype)
        both = spaces.Dict(view=picture, step=spaces.Discrete(len(pictures)))
        self.observation_space = both if in_dict else picture
        self.action_space = spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        self._index = -1
        return self.step(0)[0], {}

    def step(self, action):
        self._index += 1
        self._buffer[:] = self._pictures[self._index]
        shown = {"view": self._buffer, "step": self._index} if self._in_dict else self._buffer
        return shown, self._index, self._index == len(self._pictures) - 1, False, {}


def plain(levels, shape=(6, 8)):
    return [np.full(shape, level, np.uint8) for level in levels]


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@given(depth=st.integers(1, 5), steps=st.integers(0, 7), layout=st.sampled_from(["HWC", "CHW"]))
def test_a_stack_holds_the_last_frames_of_its_own_episode(depth, steps, layout):
    frames = noise(8, 3, 6, 5)
    env = FrameStack(Slides(frames if layout == "CHW" else frames.transpose(0, 2, 3, 1)), depth)
    for _episode in range(2):
        seen = [env.reset()[0], *(env.step(0)[0] for _ in range(steps))]
        for step, observation in enumerate(seen):
            recent = np.arange(step - depth + 1, step + 1).clip(0)
            np.testing.assert_array_equal(observation, np.concatenate(frames[recent]))
            assert observation in env.observation_space


def test_a_vector_is_stacked_end_to_end():
    env = FrameStack(Slides(np.float32([[1, 2], [3, 4]])), 3)
    env.reset()
    assert env.step(0)[0].tolist() == [1, 2, 1, 2, 3, 4]
    assert env.observation_space == spaces.Box(0, 255, (6,), np.float32)


def test_a_skip_sums_rewards_pools_the_last_two_frames_and_stops_at_the_end():
    env = FrameSkip(Slides(plain([9, 200, 50, 30, 10])), 3, max_pool=True)
    assert env.reset()[0][0, 0] == 9
    steps = [env.step(0) for _ in range(2)]
    assert [(step[0][0, 0], *step[1:3]) for step in steps] == [(50, 6, False), (30, 4, True)]


def test_in_a_dict_only_the_pictures_change():
    slides = Slides(plain(range(0, 50, 10), (12, 16, 3)), in_dict=True)
    env = deepcopy(FrameStack(PreprocessFrame(FrameSkip(slides, 2, True), size=(3, 4)), 2))
    env.reset()
    observation = env.step(0)[0]
    assert list(env.observation_space) == ["view", "step"]
    assert observation in env.observation_space
    assert observation["step"] == 2
    np.testing.assert_array_equal(observation["view"], plain([0, 20], (3, 4)))


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)], ids=["last", "first"])
def test_a_crop_means_the_same_wherever_the_channels_are(axes):
    picture = noise(10, 12, 3)
    env = PreprocessFrame(Slides([picture.transpose(axes)]), None, False, (2, -3, None, 5))
    np.testing.assert_array_equal(env.reset()[0], picture[2:7, :5].transpose(2, 0, 1))


def test_grey_weighs_red_green_and_blue_in_that_order():
    picture = np.tile(255 * np.eye(3, dtype=np.uint8), (4, 1, 1))
    assert PreprocessFrame(Slides([picture]), None).reset()[0][0, 0].tolist() == [76, 150, 29]


@pytest.mark.parametrize("size", [16, 9, 8, 7, 3])
def test_no_pixel_is_lost_in_shrinking(size):
    env = PreprocessFrame(Slides(plain([0], (16, 16))), size)
    for spot in 255 * np.eye(256, dtype=np.uint8).reshape(-1, 16, 16):
        assert env.observation(spot).any()


@pytest.mark.skipif(IS_OLD_GYMNASIUM, reason="its AddRenderObservation cannot be made again")
def test_a_wrapped_env_can_be_made_again_from_its_spec():
    env = gym.make("CartPole-v1", render_mode="rgb_array")
    env = FrameStack(PreprocessFrame(gym.wrappers.AddRenderObservation(FrameSkip(env, 2)), 40), 3)
    assert env.metadata["render_fps"] == 25
    observation, _ = gym.make(env.spec).reset(seed=0)
    assert observation.shape == (3, 40, 40)
    np.testing.assert_array_equal(observation, env.reset(seed=0)[0])


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda env: PreprocessFrame(env, crop=(4, 2, 0, 8)), "is empty"),
        (lambda env: PreprocessFrame(env, crop=(0, 6, 0, 9)), "reaches outside"),
        (lambda env: PreprocessFrame(env, crop=(0, 6)), "crop must be"),
        (lambda env: PreprocessFrame(env, crop=((0, 6), 1, 2, 3)), "crop must be"),
        (lambda env: PreprocessFrame(env, size=(4, 0)), "size must be"),
        (lambda env: PreprocessFrame(env, size="84x84"), "size must be"),
        (lambda env: PreprocessFrame(FrameStack(env)), "before stacking"),
        (lambda env: FrameStack(env, 0), "frame_stack must be"),
        (lambda env: PreprocessFrame(gym.make("CartPole-v1")), "needs pictures"),
        (lambda env: FrameStack(gym.make("FrozenLake-v1")), "needs pictures"),
    ],
)
def test_bad_arguments_are_named(wrap, message):
    with pytest.raises(InputError, match=message):
        wrap(Slides(plain([0])))


def test_opencv_and_vizdoom_load_only_on_use():
    code = "import sys; from sb3x.wrappers import *; from sb3x.envs import DoomEnv; "
    code += "print({'cv2', 'vizdoom'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("cause", "is_advised"),
    [("libGL.so.1: cannot open shared object file", True), ("numpy.core failed to import", False)],
)
def test_opencvs_failure_to_import_keeps_its_cause(cause, is_advised, tmp_path, monkeypatch):
    (tmp_path / "cv2.py").write_text(f"raise ImportError({cause!r})")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cv2", raising=False)
    with pytest.raises(InputError, match=cause) as raised:
        import_opencv()
    assert ("headless" in str(raised.value)) == is_advised
