import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from sb3x.errors import MaskError
from sb3x.wrappers.mask_layout import MaskLayout

nested_masks = st.lists(st.lists(st.booleans(), min_size=1, max_size=5), min_size=1, max_size=5)


def layout_of(rows, start=None):
    return MaskLayout.of(spaces.MultiDiscrete([len(row) for row in rows], start=start))


@given(nested_masks, st.sampled_from([bool, np.int8, np.float32]))
def test_every_form_of_a_mask_flattens_alike(rows, dtype):
    flat = [legal for row in rows for legal in row]
    for form in (rows, flat, np.array(flat, dtype), tuple(np.array(row, dtype) for row in rows)):
        result = layout_of(rows).flatten(form, "env")
        assert result.dtype == bool
        assert result.tolist() == flat


@given(nested_masks)
def test_a_mask_is_refused_exactly_when_a_choice_has_no_option(rows):
    if all(any(row) for row in rows):
        assert layout_of(rows).stack([rows, rows], 2, "Maze").shape[0] == 2
    else:
        with pytest.raises(MaskError, match=r"Maze.*all False"):
            layout_of(rows).stack([rows, rows], 2, "Maze")


@given(nested_masks, st.data())
def test_illegal_actions_are_counted_as_by_hand(rows, data):
    start = [data.draw(st.integers(-3, 3)) for _ in rows]
    options = [data.draw(st.integers(-1, len(row))) for row in rows]
    is_legal = all(0 <= i < len(row) and row[i] for i, row in zip(options, rows, strict=True))
    layout = layout_of(rows, start)
    masks = layout.flatten(rows, "env")[None]
    assert layout.count_illegal(np.add([options], start), masks) == (not is_legal)


@pytest.mark.parametrize(
    "mask",
    [None, True, [True] * 5, np.ones((3, 2), bool), [[True] * 2, [True] * 4], []],
    ids=["none", "scalar", "short", "transposed", "ragged", "empty"],
)
def test_a_wrong_shape_names_the_env(mask):
    with pytest.raises(MaskError, match=r"Maze.*wrong shape.*\(6,\)"):
        MaskLayout.of(spaces.MultiDiscrete([3, 3])).flatten(mask, "Maze")


@pytest.mark.parametrize("mask", [[0, 1, 2], [0.0, -np.inf, 0.0], [1, np.nan, 0]])
def test_indices_and_additive_masks_are_refused(mask):
    with pytest.raises(MaskError, match="values other than"):
        MaskLayout.of(spaces.Discrete(3)).flatten(mask, "Maze")


def test_a_board_masks_a_discrete_space_row_by_row():
    flat = MaskLayout.of(spaces.Discrete(4)).flatten([[0, 1], [0, 0]], "env")
    assert flat.tolist() == [False, True, False, False]
