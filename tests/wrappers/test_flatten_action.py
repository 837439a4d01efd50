import copy
import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from sb3x.errors import InputError
from sb3x.vec.adaptation import Adaptation
from sb3x.wrappers import FlattenAction
from sb3x.wrappers.action_layout import BoxLayout, ChoiceLayout
from sb3x.wrappers.nesting import leaves

shapes = st.lists(st.integers(1, 3), max_size=2).map(tuple)
seeds = st.integers(0, 2**32 - 1)


@st.composite
def float_boxes(draw):
    low, span = draw(st.floats(-1e4, 1e4)), draw(st.sampled_from([0, 1e-3, 1, 1e4]))
    dtype = draw(st.sampled_from([np.float16, np.float32, np.float64]))
    return spaces.Box(dtype(low), dtype(low + span), draw(shapes), dtype)


@st.composite
def integer_boxes(draw):
    dtype = draw(st.sampled_from([np.int8, np.uint8, np.int32, np.int64, np.uint64]))
    limits, shape = np.iinfo(dtype), draw(shapes)
    low = draw(st.integers(limits.min, limits.max))
    high = min(limits.max, low + draw(st.sampled_from([0, 1, 19, 255, 2**24 - 1])))
    return spaces.Box(np.full(shape, low, dtype), np.full(shape, high, dtype), shape, dtype)


choices = st.one_of(
    st.builds(spaces.Discrete, st.integers(1, 5), start=st.integers(-3, 3)),
    st.builds(spaces.MultiBinary, st.sampled_from([1, 3, (2, 2)])),
    st.sampled_from([([3], [0]), ([2, 4], [-1, 5]), ([[2, 3], [1, 2]], [[0, 1], [2, 3]])]).map(
        lambda pair: spaces.MultiDiscrete(pair[0], start=pair[1])
    ),
)


def nestings(parts):
    def nest(inner):
        named = st.dictionaries(st.text("abc", max_size=2), inner, min_size=1, max_size=3)
        listed = st.lists(inner, min_size=1, max_size=3)
        return named.map(lambda d: spaces.Dict(list(d.items()))) | listed.map(spaces.Tuple)

    return st.recursive(parts, nest, max_leaves=6)


any_spaces = nestings(float_boxes() | integer_boxes() | choices)


def env_with(action_space):
    env = gym.Env()
    env.action_space, env.observation_space = action_space, spaces.Discrete(1)
    return env


def assert_same(first, second, space):
    pairs = zip(leaves(first), leaves(second), leaves(space), strict=True)
    for (keys, one), (other_keys, other), (_, part) in pairs:
        assert (keys, one.dtype, one.shape) == (other_keys, part.dtype, part.shape)
        if part.dtype.kind == "f":
            span = np.max(part.high.astype(float) - part.low)
            np.testing.assert_allclose(one, other, np.finfo(part.dtype).eps, span * 1e-7)
        else:
            np.testing.assert_array_equal(one, other)


@given(any_spaces, seeds)
def test_every_flat_action_decodes_to_a_member(space, seed):
    env, rng = FlattenAction(env_with(space)), np.random.default_rng(seed)
    shape = env.action_space.shape
    assert env.action_space == spaces.Box(-1, 1, shape, np.float32)
    extremes = [-np.inf, -1e30, -1, 0, 1, 1e30, np.inf]
    for flat in (rng.uniform(-1, 1, shape), rng.choice(extremes, shape)):
        assert env.action(flat.astype(np.float32)) in space


@given(any_spaces, seeds)
def test_decoding_undoes_encoding_even_from_a_stored_layout(space, seed):
    env = FlattenAction(env_with(space))
    action = env.action(np.random.default_rng(seed).uniform(-1, 1, env.action_space.shape))
    flat = env.reverse_action(action)
    assert flat in env.action_space
    assert_same(env.action(flat), action, space)
    stored = json.dumps(Adaptation.to_json(Adaptation(env.action_layout)))
    assert_same(Adaptation.from_json(json.loads(stored)).actions.decode(flat), action, space)


@given(nestings(choices), seeds)
def test_choices_alone_map_one_to_one(space, seed):
    layout = ChoiceLayout(space)
    space.seed(seed), layout.flat_space.seed(seed)
    action, flat = space.sample(), layout.flat_space.sample()
    assert_same(layout.decode(layout.encode(action)), action, space)
    assert_same(BoxLayout(space).decode(BoxLayout(space).encode(action)), action, space)
    assert layout.decode(flat) in space
    np.testing.assert_array_equal(layout.encode(layout.decode(flat)), flat)


@given(st.integers(-128, 100), st.integers(1, 27), any_spaces)
def test_each_integer_is_drawn_equally_often(low, count, neighbour):
    knob = spaces.Box(low, low + count - 1, (7 * count,), np.int8)
    layout = BoxLayout((neighbour, knob))
    flat = np.zeros(layout.flat_space.shape, np.float32)
    flat[layout.parts[-1].slice] = np.linspace(-1, 1, 14 * count + 1)[1::2]
    values, times = np.unique(layout.decode(flat)[1], return_counts=True)
    assert (values.tolist(), set(times)) == (list(range(low, low + count)), {7})


def test_a_worked_example_in_the_order_of_a_plain_dict():
    space = {
        "speed": spaces.Box(0, 10, ()),
        "gear": spaces.Discrete(3, start=-1),
        "more": (spaces.Box(1, 20, (1,), np.int8), spaces.MultiBinary(2)),
        "on": spaces.Box(0, 1, (), bool),
    }
    env = FlattenAction(env_with(space))
    action = env.action([-0.5, 3, 4, 2, 0.95, 0.1, -0.1, 0.2])
    assert list(action) == list(space)
    assert (action["speed"], action["gear"], action["more"][0], action["on"]) == (2.5, 0, 20, True)
    assert action["more"][1].tolist() == [1, 0]
    slices = {part.name: part.slice for part in env.action_layout.parts}
    assert slices["action['gear']"] == slice(1, 4)
    typed = {"gear": 1, "speed": 10, "more": [1, [0, 1]], "on": False}
    np.testing.assert_allclose(env.reverse_action(typed), [1, -1, -1, 1, -0.95, -1, 1, -0.5])


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (spaces.Box(0, np.inf), "bounds must lie"),
        (spaces.Box(-3.4e38, 3.4e38), "bounds must lie"),
        (spaces.Box(0, 2**24, dtype=np.int64), "at most 16,777,216"),
        (spaces.Box(0, np.inf, dtype=np.int8), "must have bounds"),
        (spaces.Text(3), "cannot be flattened"),
        (spaces.Sequence(spaces.Discrete(2)), "cannot be flattened"),
        (5, "not a space"),
    ],
)
def test_a_part_that_cannot_be_flattened_is_named(part, message):
    with pytest.raises(InputError, match=rf"action\['aim'\]\[1\] is .*{message}"):
        FlattenAction(env_with({"aim": (spaces.Discrete(2), part)}))


def test_a_bad_action_is_named():
    env = FlattenAction(env_with({"a": spaces.Discrete(2), "b": spaces.Box(0, 1)}))
    with pytest.raises(InputError, match=r"NaN for action\['b'\]"):
        env.action([0, 0, np.nan])
    with pytest.raises(InputError, match=r"shape \(2,\)"):
        env.action([0, 0])
    with pytest.raises(InputError, match=r"action\['a'\] is 2, which is not in"):
        env.reverse_action({"a": 2, "b": 0.5})
    with pytest.raises(InputError, match=r"no part action\['b'\]"):
        env.reverse_action({"a": 1})


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env)), lambda e: e.spec.make()]
)
def test_a_wrapped_env_can_be_copied(clone):
    twin = clone(FlattenAction(gym.make("CartPole-v1")))
    twin.reset(seed=0)
    assert twin.step(np.array([-1, 1]))[0][1] > 0  # The cart is pushed to the right.
