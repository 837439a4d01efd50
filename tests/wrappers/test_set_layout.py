import json

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import sb3x
from sb3x.errors import InputError
from sb3x.vec.adaptation import Adaptation
from sb3x.wrappers import PadObservation
from sb3x.wrappers.observation_layout import ObservationLayout
from sb3x.wrappers.set_actions import ActionTargets, Target, describe_as_sets
from sb3x.wrappers.set_layout import Edges, RowSet, SetLayout
from tests.set_probes import Queue


def box(*shape):
    return spaces.Box(0, 1, shape, np.float32)


def test_each_part_finds_its_place():
    space = spaces.Dict(
        jobs=box(8, 3),
        machines=box(8, 2),
        job_mask=box(8),
        machine_is_active=spaces.MultiBinary(8),
        job_done=spaces.MultiBinary(8),
        current_job=spaces.Discrete(8),
        job_edges=spaces.Box(-1, 7, (5, 2), np.int64),
        edge_costs=box(5, 1),
        clock=box(2),
        action_mask=spaces.MultiBinary(9),
    )
    edges = Edges("job_edges", False, ("edge_costs",))
    jobs = RowSet("jobs", ("jobs", "job_done", "current_job"), "job_mask", edges)
    machines = RowSet("machines", ("machines",), "machine_is_active")
    assert SetLayout.of(space) == SetLayout((jobs, machines), ("clock",))


def test_arguments_settle_the_rest():
    space = spaces.Dict(weights=box(3), values=box(3), used=box(3), limits=box(3), mask=box(3))
    layout = SetLayout.of(space, sets={"items": ["weights", "values"]}, present="used")
    items = RowSet("items", ("weights", "values"), "used")
    assert layout == SetLayout((items,), ("limits", "mask"))
    assert SetLayout.of(box(4, 3), present=0).sets[0].present == 0
    marked = spaces.Dict(items=box(4, 2), mask=box(4))
    assert SetLayout.of(marked, present=False).sets == (RowSet("items", ("items", "mask")),)


@pytest.mark.parametrize(
    ("parts", "arguments", "message"),
    [
        ({"a": box(4, 2), "b": box(4, 2), "mask": box(4)}, {}, "mask may belong to a or b"),
        ({"a": box(4, 2), "here": box(5)}, {"present": "here"}, "as long as one of the sets"),
        ({"a": box(4, 2), "mask": box(4)}, {"present": "msk"}, "Did you mean 'mask'"),
        ({"a": box(4, 2)}, {"present": 2}, "no column 2"),
        ({"a": box(4, 2), "b": box(3)}, {"sets": {"c": ["a", "b"]}}, "differ in length"),
        ({"a": box(4, 2), "b": box(3, 5)}, {"edges": "b"}, "or a square matrix"),
        ({"a": box(4, 2), "picture": box(3, 9, 9)}, {}, "reads tables and vectors"),
    ],
)
def test_an_unclear_observation_is_refused(parts, arguments, message):
    with pytest.raises(InputError, match=message):
        SetLayout.of(spaces.Dict(parts), **arguments)


ACTIONS = {
    "pick": lambda n: spaces.Discrete(n),
    "pick or wait": lambda n: spaces.Discrete(n + 2, start=-1),
    "no row": lambda n: spaces.Discrete(2),
    "choice for each": lambda n: spaces.MultiDiscrete([3, 2] * n),
    "bit for each": lambda n: spaces.MultiBinary(n),
    "one of each set": lambda n: spaces.MultiDiscrete([n + 1, 3, 2]),
    "numbers for each": lambda n: spaces.Box(np.tile([0, -1], (n, 1)), 1, dtype=np.float32),
    "number for each, and cash": lambda n: box(n + 1),
}


@given(st.sampled_from(list(ACTIONS)), st.sampled_from([7, 10, 13]), st.integers(1, 30))
def test_spaces_for_other_rows_are_those_that_the_env_would_have(kind, before, after):
    def observations(n):
        return spaces.Dict(jobs=box(n, 2), job_mask=box(n), machines=box(3, 4), clock=box(1))

    layout = SetLayout.of(observations(before))
    targets = ActionTargets.of(ACTIONS[kind](before), layout.sizes(observations(before)))
    space = layout.space_for(observations(before), observations(after).sample())
    assert space == observations(after)
    assert layout.fits(observations(before), space)
    assert not layout.fits(space, spaces.Dict({**space, "jobs": box(after, 3)}))
    assert targets.space_for(ACTIONS[kind](before), layout.sizes(space)) == ACTIONS[kind](after)


def test_an_unclear_action_needs_an_argument():
    sizes, pick = {"jobs": 5, "machines": 5}, spaces.Discrete(5)
    with pytest.raises(InputError, match="points_at=jobs"):
        ActionTargets.of(pick, sizes)
    assert ActionTargets.of(pick, sizes, "machines").targets == (Target("machines", 1),)
    assert ActionTargets.of(pick, sizes, False).targets == (Target(None, extra=5),)
    with pytest.raises(InputError, match="per_row"):
        ActionTargets.of(spaces.Discrete(11), {"jobs": 5})
    found = ActionTargets.of(spaces.Discrete(11), {"jobs": 5}, per_row=2)
    assert found.targets == (Target("jobs", 2, 1),)


def test_it_is_suggested_only_where_actions_point_at_rows():
    expected = "9 rows of the table; the action picks a row of the table"
    assert describe_as_sets(box(9, 2), spaces.Discrete(9)) == expected
    assert describe_as_sets(box(9, 2), spaces.Discrete(3)) is None
    assert describe_as_sets(box(4, 8), spaces.Discrete(4)) is None  # Stacked frames, most likely.
    assert describe_as_sets(box(9), spaces.Discrete(9)) is None


ITEMS = [box(2), spaces.Box(1, 5, (), np.int64), spaces.Dict(kind=spaces.Discrete(3), size=box(1))]


@given(st.sampled_from(ITEMS), st.booleans(), st.integers(1, 4))
def test_a_sequence_is_padded_with_a_marker(item, stack, length):
    space = spaces.Dict(jobs=spaces.Sequence(item, stack=stack), clock=box(1), seed=0)
    stored = Adaptation(observations=ObservationLayout(space, max_rows={"jobs": np.int64(4)}))
    layout = Adaptation.from_json(json.loads(json.dumps(stored.to_json()))).observations
    seen = space.sample(mask={"jobs": (length, None), "clock": None})
    padded = layout(seen)
    assert padded in layout.flat_space
    assert padded["jobs/present"].tolist() == [1] * length + [0] * (4 - length)
    rows = np.reshape(spaces.flatten(space["jobs"], seen["jobs"]), (length, -1))
    np.testing.assert_allclose(padded["jobs/rows"][:length], rows)


def test_a_graph_is_padded_with_edges_that_lead_nowhere():
    layout = ObservationLayout(spaces.Graph(box(1), spaces.Discrete(2)), max_rows=3, max_edges=2)
    nodes = np.float32([[0.5], [1]])
    padded = layout(spaces.GraphInstance(nodes, np.array([1]), np.array([[1, 0]])))
    assert {key: part.tolist() for key, part in padded.items()} == {
        "nodes": [[0.5], [1], [0]],
        "present": [1, 1, 0],
        "edge_links": [[1, 0], [-1, -1]],
        "edges": [[0, 1], [0, 0]],
    }
    assert (layout(spaces.GraphInstance(nodes, None, None))["edge_links"] == -1).all()


def test_the_size_must_be_stated_and_kept_to():
    env = Queue()
    del env.max_rows
    with pytest.raises(InputError, match="Give the env the attribute max_rows"):
        sb3x.make_vec_env(lambda: env)
    with pytest.raises(InputError, match="has 3 rows, but max_rows is 2"):
        PadObservation(env, max_rows=2).observation(np.zeros((3, 2)))
