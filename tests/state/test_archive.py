from collections import defaultdict, deque
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import sb3x
from sb3x.buffers.replay import ReplayBuffer
from sb3x.errors import Notice
from sb3x.state.archive import read_values, write_values
from sb3x.state.named import Part, state_keys

DTYPES = st.one_of(arrays.boolean_dtypes(), arrays.integer_dtypes(), arrays.floating_dtypes())
LEAVES = st.one_of(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary(),
    DTYPES.flatmap(arrays.from_dtype),
    arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0)).map(np.transpose),
)
TREES = st.recursive(
    LEAVES,
    lambda part: st.one_of(
        st.lists(part), st.tuples(part, part), st.dictionaries(st.text() | st.binary(), part)
    ),
    max_leaves=6,
)


@dataclass(frozen=True, slots=True)
class Episode:
    rewards: deque
    seen: set


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("values") / "state.zip"


def round_trip(path, values, fresh=None):
    write_values(path, values)
    return read_values(path, fresh, th.device("cpu"))


@settings(max_examples=25)
@given(TREES)
def test_plain_values_come_back_the_same(path, tree):
    back = round_trip(path, tree)
    assert repr(back) == repr(tree)
    np.testing.assert_equal(back, tree)


def test_objects_are_filled_in_or_made_and_what_was_built_stays(path):
    layer, own_layer, rng = th.nn.Identity(), th.nn.Identity(), np.random.default_rng(3)
    pictures = np.arange(24).reshape(2, 3, 4).transpose(2, 0, 1)
    episode = Episode(deque([1.0], 5), {2})
    saved = {"parts": [episode, layer, rng, pictures], "counts": {"a": th.ones(2)}}
    back = round_trip(path, saved, {"parts": [None, own_layer], "counts": defaultdict(int)})
    assert back["parts"][:2] == [episode, own_layer]
    assert back["parts"][0].rewards.maxlen == 5
    assert back["parts"][2].random() == rng.random()
    assert (back["parts"][3].tolist(), back["parts"][3].strides) == (
        pictures.tolist(),
        pictures.strides,
    )
    assert (back["counts"]["a"].tolist(), back["counts"]["new"]) == ([1, 1], 0)
    fresh = Episode(deque(), {7})
    round_trip(path, episode, fresh)
    assert fresh == episode
    with pytest.warns(Notice, match="no use for its saved (rewards|seen)"):
        round_trip(path, episode, layer)


def test_an_attribute_can_be_renamed_and_a_key_that_is_dropped_is_named(path):
    saved = Part(SimpleNamespace(_old=1, other=2), state_keys(count="_old"))
    fresh = SimpleNamespace(_new=0, other=0)
    round_trip(path, saved, Part(fresh, state_keys(count="_new")))
    assert vars(fresh) == {"_new": 1, "other": 0}
    with pytest.warns(Notice, match="no use for its saved count"):
        round_trip(path, saved, Part(fresh, state_keys("other")))


def test_format_1_finds_an_attribute_that_has_been_renamed_since(path):
    saved = SimpleNamespace(_count=1, _terminated=2, _n_slots=3)  # It was stored like this one.
    fresh = SimpleNamespace(a=0, b=0)
    round_trip(path, saved, Part(fresh, state_keys(count="a", dones="b")))
    assert vars(fresh) == {"a": 1, "b": 2}


def test_a_replay_of_frames_goes_on_alike_and_its_empty_part_takes_no_room(path):
    space = spaces.Box(0, 255, (2, 32, 32), np.uint8)
    saved, fresh = (ReplayBuffer(20_000, space, spaces.Discrete(2), "cpu") for _ in range(2))
    frames = np.random.default_rng(0).integers(256, size=(1, 22, 32, 32), dtype=np.uint8)

    def add(buffer, times):
        for t in times:
            buffer.add(frames[:, t : t + 2], frames[:, t + 1 : t + 3], np.ones(1), 0.0, [0], [{}])

    add(saved, range(10))
    round_trip(path, saved, fresh)
    add(fresh, range(10, 20))
    np.testing.assert_array_equal(fresh.gather(np.arange(20)).observations[:, 0], frames[0, :20])
    assert path.stat().st_size < 2_000_000  # A tenth of the frames' array.


def test_a_failed_save_leaves_the_earlier_model(tmp_path):
    model = sb3x.A2C("MlpPolicy", "CartPole-v1")
    model.save(tmp_path / "new" / "model")
    before = (tmp_path / "new" / "model.zip").read_bytes()
    model.cannot_be_saved = (number for number in range(3))
    with pytest.raises(TypeError, match="pickle"):
        model.save(str(tmp_path / "new" / "model"))
    assert [file.read_bytes() for file in (tmp_path / "new").iterdir()] == [before]
