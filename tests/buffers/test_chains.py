import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sb3x.buffers.chains import Chains, StartIndex

N_ENVS = 3
histories = st.lists(
    st.lists(st.booleans(), min_size=N_ENVS, max_size=N_ENVS), min_size=1, max_size=30
)


def filled(capacity, history, after_each=lambda _: None):
    """A frame is `[env, episode, age]`, and a step records the frame that it was taken from."""
    chains, frames = Chains(capacity, N_ENVS), np.c_[np.arange(N_ENVS), np.zeros((N_ENVS, 2), int)]
    chains.begin({"frame": frames})
    for dones in map(np.array, history):
        reached = frames + np.array([0, 0, 1])
        present = np.where(dones[:, None], (frames + np.array([0, 1, 0])) * [1, 1, 0], reached)
        chains.extend({"from": frames}, {"frame": reached}, dones, {"frame": present})
        frames = present
        after_each(chains)
    return chains, frames


@given(st.integers(1, 60), histories)
def test_a_sequence_stays_in_its_episode_however_often_the_ring_turns(capacity, history):
    np.random.seed(0)
    chains, _ = filled(capacity, history)
    slots = chains.follow(chains.sample_steps(20), 5)
    frames, is_step = chains.columns["frame"][slots], slots[:, 1:] != slots[:, :-1]
    assert is_step[:, 0].all()
    assert (np.diff(frames, axis=1)[is_step] == [0, 0, 1]).all()
    assert (chains.columns["from"][slots[:, :-1]] == frames[:, :-1])[is_step].all()
    assert len(chains.columns["frame"]) <= capacity + 3 * N_ENVS


@given(histories, st.integers(1, 4))
def test_the_pieces_of_the_episodes_hold_every_step_once(history, length):
    chains, _ = filled(200, history)
    slots = chains.follow(StartIndex().of(chains, length), length)
    taken_from = slots[:, :-1][slots[:, 1:] != slots[:, :-1]]
    assert len(taken_from) == len(set(taken_from)) == N_ENVS * len(history)


@given(st.integers(1, 60), histories, st.integers(1, 4), st.randoms())
def test_the_index_of_starts_keeps_up_however_seldom_it_is_asked(capacity, history, every, random):
    index = StartIndex()

    def check(chains):
        if random.random() < 0.4:
            age, successor = (chains.columns[key][: len(chains)] for key in ("age", "successor"))
            expected = np.flatnonzero((age % every == 0) & (successor >= 0))
            np.testing.assert_array_equal(index.of(chains, every), expected)

    for ring in (history, history[::-1]):
        filled(capacity, ring, check)


@given(st.integers(1, 60), histories)
def test_clearing_keeps_the_present_alone(capacity, history):
    chains, present = filled(capacity, history)
    chains.clear()
    np.testing.assert_array_equal(chains.columns["frame"][: len(chains)], present)


def test_it_grows_without_losing_anything():
    chains, _ = filled(10_000, [[False] * N_ENVS] * 1000)
    frames = chains.columns["frame"][chains.follow(chains.starts(), 1000)]
    np.testing.assert_array_equal(frames[..., 2], [np.arange(1001)] * N_ENVS)
