import numpy as np
import pytest
import torch as th
from gymnasium import spaces

from sb3x.errors import InputError
from sb3x.networks.small_cnn import SmallCNN

SCREEN = spaces.Box(0, 255, (2, 40, 24), np.uint8)


@pytest.fixture
def pictures():
    th.manual_seed(0)
    return th.rand(5, *SCREEN.shape, requires_grad=True)


@pytest.mark.parametrize(("rows", "band"), [((0, 1), range(40)), ((0.25, 0.5), range(10, 20))])
def test_it_reads_all_of_its_band_and_nothing_else(pictures, rows, band):
    features = SmallCNN(SCREEN, 32, rows=rows)(pictures)
    assert features.shape == (5, 32)
    features.sum().backward()
    assert pictures.grad.abs().sum((0, 1, 3)).nonzero().flatten().tolist() == list(band)


def test_brightness_and_contrast_do_not_matter(pictures):
    network = SmallCNN(SCREEN)
    th.testing.assert_close(network(pictures / 2 + 0.3), network(pictures), atol=1e-2, rtol=0)


def test_bytes_give_what_their_floats_give(pictures):
    network, as_bytes = SmallCNN(SCREEN, rows=(0.25, 0.5)), (pictures * 255).byte()
    assert th.equal(network(as_bytes), network(as_bytes.float()))


def test_the_other_parts_of_a_dict_are_appended(pictures):
    network = SmallCNN(spaces.Dict(screen=SCREEN, variables=spaces.Box(0, 9, (3,))), 16)
    variables = th.rand(5, 3)
    features = network({"screen": pictures, "variables": variables})
    assert features.shape == (5, network.features_dim) == (5, 19)
    assert th.equal(features[:, 16:], variables)


@pytest.mark.parametrize(
    ("space", "rows", "message"),
    [
        (spaces.Box(0, 1, (3,)), (0, 1), "needs uint8 pictures"),
        (SCREEN, (10, 20), "from 0 to 1"),
        (SCREEN, (0.5, 0.51), "holds none"),
    ],
)
def test_bad_arguments_are_named(space, rows, message):
    with pytest.raises(InputError, match=message):
        SmallCNN(space, rows=rows)


def test_with_centred_rows_a_stripe_across_the_picture_does_not_matter(pictures):
    network, stripes = SmallCNN(SCREEN, centre_rows=True), th.rand(SCREEN.shape[1], 1)
    th.testing.assert_close(network(pictures + stripes), network(pictures), atol=1e-4, rtol=0)
