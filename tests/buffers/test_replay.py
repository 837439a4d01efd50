import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from sb3x.buffers.replay import ReplayBuffer
from sb3x.buffers.sum_tree import SumTree

GAMMA, N_ACTIONS = 0.9, 3
FRAMES = spaces.Box(0, 255, (4, 16, 16), np.uint8)
SPACE = spaces.Dict(
    frames=FRAMES, vector=spaces.Box(-9, 9, (2,), np.float32), choice=spaces.Discrete(5)
)


@dataclass
class Step:
    obs: dict
    next_obs: dict
    action: int
    reward: float
    terminated: bool
    truncated: bool
    mask: np.ndarray
    next_mask: np.ndarray
    follows_reset: bool = False

    @property
    def is_void(self):
        return not self.next_mask.any() and not self.terminated


def play(rng, shift, padding):
    """Endless steps of one env. Its frames often repeat, and its stack moves `shift` a step."""

    def observe(frames):
        vector = rng.normal(size=2).astype(np.float32)
        return {"frames": frames, "vector": vector, "choice": rng.integers(5)}

    def draw_frames(count):
        return np.ones((count, 16, 16), np.uint8) * rng.integers(6, size=(count, 1, 1), dtype="u1")

    def draw_mask():
        return (rng.random(N_ACTIONS) < 0.5) | (np.arange(N_ACTIONS) == rng.integers(N_ACTIONS))

    while True:
        frames = np.tile(draw_frames(shift), (4 // shift, 1, 1))
        if padding == "zeros":
            frames[:-shift] = 0
        obs, mask, ending = observe(frames), draw_mask(), None
        while ending is None:
            ending = rng.choice([None, "death", "timeout", "blind"], p=[0.7, 0.1, 0.1, 0.1])
            next_obs = observe(np.concatenate([obs["frames"][shift:], draw_frames(shift)]))
            next_mask = draw_mask() & (ending not in ("death", "blind"))
            ends = ending == "death", ending in ("timeout", "blind")
            yield Step(obs, next_obs, rng.integers(N_ACTIONS), rng.normal(), *ends, mask, next_mask)
            obs, mask = next_obs, next_mask


def add(buffer, steps):
    def column(name):
        values = [getattr(step, name) for step in steps]
        if isinstance(values[0], dict):
            return {key: np.array([value[key] for value in values]) for key in values[0]}
        return np.array(values)

    infos = [{"TimeLimit.truncated": step.truncated} for step in steps]
    done = column("terminated") | column("truncated")
    first = map(column, ["obs", "next_obs", "action", "reward"])
    buffer.add(*first, done, infos, column("mask"), column("next_mask"))


def naive_window(history, start, n_steps):
    window = [history[start]]
    for step in history[start + 1 : start + n_steps]:
        if window[-1].terminated or window[-1].truncated or step.follows_reset or step.is_void:
            break
        window.append(step)
    return window


@given(
    seed=st.integers(0, 10_000),
    n_envs=st.integers(1, 3),
    n_rows=st.integers(1, 9),
    n_steps=st.integers(1, 5),
    length=st.integers(1, 30),
    shift=st.sampled_from([1, 2, 4]),
    padding=st.sampled_from(["zeros", "first"]),
)
def test_it_matches_a_naive_buffer(seed, n_envs, n_rows, n_steps, length, shift, padding):
    rng = np.random.default_rng(seed)
    arguments = n_rows * n_envs, SPACE, spaces.Discrete(N_ACTIONS), "cpu", n_envs
    buffer = ReplayBuffer(*arguments, n_steps=n_steps, gamma=GAMMA)
    rows = []
    for time in range(length):
        if is_reset := time == 0 or rng.random() < 0.1:
            envs = [play(rng, shift, padding) for _ in range(n_envs)]
            buffer.break_episodes()
        if rng.random() < 0.1:
            buffer = pickle.loads(pickle.dumps(buffer, pickle.HIGHEST_PROTOCOL))
        rows.append([next(env) for env in envs])
        for step in rows[-1]:
            step.follows_reset = is_reset
        add(buffer, rows[-1])

    places = [(t, env) for t in range(max(length - n_rows, 0), length) for env in range(n_envs)]
    slots = np.array([t % n_rows * n_envs + env for t, env in places])
    batch = buffer.gather(slots)
    assert set(buffer.sample(500).slots) == set(slots)
    for index, (time, env) in enumerate(places):
        window = naive_window([row[env] for row in rows], time, n_steps)
        first, last = window[0], window[-1]
        for key in SPACE:
            assert np.array_equal(batch.observations[key][index].squeeze(), first.obs[key])
            assert np.array_equal(batch.next_observations[key][index].squeeze(), last.next_obs[key])
        expected = sum(GAMMA**k * step.reward for k, step in enumerate(window))
        assert batch.rewards[index].item() == pytest.approx(expected, abs=1e-5)
        assert batch.bootstrap[index].item() == pytest.approx(
            0 if last.terminated else GAMMA ** len(window)
        )
        assert batch.actions[index].item() == first.action
        assert batch.action_masks[index].tolist() == first.mask.tolist()
        next_mask = last.next_mask if last.next_mask.any() else np.ones(N_ACTIONS, bool)
        assert batch.next_action_masks[index].tolist() == next_mask.tolist()
        assert (1 if batch.weights is None else batch.weights[index].item()) == (not first.is_void)


@pytest.mark.parametrize("channels", [1, 3])
def test_each_frame_of_a_stack_is_stored_once(channels):
    rng, size = np.random.default_rng(0), 500
    space = spaces.Box(0, 255, (4 * channels, 32, 32), np.uint8)
    buffer = ReplayBuffer(size, space, spaces.Discrete(2), "cpu")
    for _ in range(20):
        film = rng.integers(256, size=(51, channels, 32, 32), dtype=np.uint8)
        stacks = [film[np.arange(t - 3, t + 1).clip(0)].reshape(1, *space.shape) for t in range(51)]
        for t in range(50):
            buffer.add(stacks[t], stacks[t + 1], np.zeros(1), 0.0, [t == 49], [{}])
    assert len(pickle.dumps(buffer)) / size < 1.15 * channels * 32 * 32


def numbered_buffer(size, **options):
    buffer = ReplayBuffer(size, spaces.Box(0, 99, (1,)), spaces.Discrete(2), "cpu", **options)
    for number in range(4):
        obs = np.array([[number]], np.float32)
        buffer.add(obs, obs, np.zeros(1), 0.0, [False], [{}])
    return buffer


def test_priorities_set_the_chances_and_the_weights():
    np.random.seed(0)
    buffer = numbered_buffer(10, priority_alpha=0.5)
    buffer.priority_beta = 0.5
    buffer.update_priorities(np.arange(4), th.tensor([1.0, -16.0, 16.0, 1.0]))
    batch = buffer.sample(1000)
    assert np.bincount(batch.slots) == pytest.approx([100, 400, 400, 100], abs=2)
    expected = np.array([1, 0.5, 0.5, 1])[batch.slots]
    assert batch.weights.ravel().tolist() == pytest.approx(expected, abs=1e-5)

    buffer.add(np.zeros((1, 1)), np.zeros((1, 1)), np.zeros(1), 0.0, [False], [{}])
    assert np.bincount(buffer.sample(1400).slots)[4] == pytest.approx(400, abs=2)


def test_a_nan_priority_is_an_error():
    with pytest.raises(FloatingPointError, match="NaN"):
        numbered_buffer(10, priority_alpha=0.5).update_priorities(np.arange(1), th.tensor([np.nan]))


@given(st.integers(1, 3000), st.integers(0, 1000))
def test_the_sum_tree_matches_a_running_sum(size, seed):
    rng = np.random.default_rng(seed)
    tree, weights = SumTree(size), np.zeros(size)
    for _ in range(3):
        indices = np.unique(rng.integers(size, size=40))
        tree[indices] = weights[indices] = 10 ** rng.uniform(-6, 3, len(indices))
    fractions = rng.random(100)
    expected = np.searchsorted(weights.cumsum(), fractions * weights.sum(), side="right")
    assert tree.find(fractions).tolist() == expected.tolist()
    assert weights[tree.find(np.array([0.0, 1.0]))].all()
