import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from sb3x.errors import MaskError
from sb3x.wrappers.dependent_masks import DependentMasks
from sb3x.wrappers.mask_layout import MaskLayout, mask_layout

PAIR = MaskLayout.of(spaces.MultiDiscrete([2, 3], start=[5, 0]))


@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.integers(0, 2**32 - 1))
def test_the_best_path_is_legal_and_the_audit_agrees_with_the_table(sizes, seed):
    rng, layout = np.random.default_rng(seed), MaskLayout.of(spaces.MultiDiscrete(sizes))
    tables = rng.random((3, *sizes)) < 0.3
    tables[(slice(None), *rng.integers(sizes))] = True
    asked = []

    def ask(chosen, envs):
        asked.extend(zip(chosen, envs, strict=True))
        below = [tables[env][made] for made, env in zip(chosen, envs, strict=True)]
        return [each.reshape(len(each), -1).any(axis=1) for each in below]

    masks = DependentMasks(layout, ask, 3, "Env")
    best = masks.best(rng.normal(size=(3, layout.width)))
    assert tables[(range(3), *best.T)].all()
    any_options = rng.integers(sizes, size=best.shape)
    n_illegal = np.count_nonzero(~tables[(range(3), *any_options.T)])
    assert layout.count_illegal(any_options, masks.along(any_options)) == n_illegal
    assert len(asked) == len(set(asked))


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ([0, 0, 0], r"Env: in action_masks_after\(\(6,\)\).*\(6,\), are a dead end"),
        ([1, 1], r"action_masks_after\(\(6,\)\).*wrong shape"),
        ([0, 2, 1], "values other than"),
        (None, "got None"),
    ],
)
def test_a_bad_mask_shows_the_choices_made_in_the_envs_numbers(second, message):
    masks = DependentMasks.of(PAIR, [lambda chosen: second if chosen else [0, 1]], "Env")
    with pytest.raises(MaskError, match=message):
        masks.best(np.zeros((1, 5)))


def test_a_flat_mask_holds_as_well():
    fixed = np.array([[0, 1, 1, 1, 0]], bool)
    masks = DependentMasks.of(PAIR, [lambda made: [0, 1, 1] if made else [1, 1]], "Env", fixed)
    assert masks.best(np.array([[9, 0, 9, 0, 9]])).tolist() == [[1, 1]]


@pytest.mark.parametrize("shape", [(4, 3), (12,)])
@pytest.mark.parametrize(
    "space", [spaces.MultiDiscrete([4, 3]), {"job": spaces.Discrete(4), "tool": spaces.Discrete(3)}]
)
def test_a_table_of_all_combinations_is_pointed_to_the_method(space, shape):
    with pytest.raises(MaskError, match=r"table of all the combinations.*action_masks_after"):
        mask_layout(space).flatten(np.ones(shape, bool), "Env")
