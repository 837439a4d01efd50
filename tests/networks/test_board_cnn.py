import numpy as np
import pytest
import torch as th
from gymnasium import spaces

from sb3x.errors import InputError
from sb3x.networks.board_cnn import BoardCNN


def board(*shape):
    return spaces.Box(0, 1, shape, np.int8)


@pytest.mark.parametrize(
    ("shape", "planes"), [((6, 7, 2), 2), ((2, 6, 7), 2), ((8, 8, 111), 111), ((2, 9), 1)]
)
def test_it_finds_the_planes(shape, planes):
    net = BoardCNN(board(*shape), 7, channels=(5, 3))
    assert net.readers["board"].convolutions[0].in_channels == planes
    assert net(th.ones(2, *shape)).shape == (2, 7)


def test_both_orders_of_axes_give_the_same_features():
    first, last = BoardCNN(board(2, 6, 7)), BoardCNN(board(6, 7, 2))
    last.load_state_dict(first.state_dict())
    boards = th.rand(3, 2, 6, 7, generator=th.Generator().manual_seed(0))
    th.testing.assert_close(first(boards), last(boards.permute(0, 2, 3, 1)))


def test_other_parts_are_appended_and_a_mask_is_no_board():
    space = spaces.Dict(observation=board(3, 3, 2), action_mask=board(3, 3))
    features = BoardCNN(space, 4)(
        {"observation": th.ones(1, 3, 3, 2), "action_mask": th.eye(3)[None]}
    )
    assert features[0, 4:].tolist() == th.eye(3).ravel().tolist()
    with pytest.raises(InputError, match="needs rows and columns"):
        BoardCNN(board(9))
