"""The distribution of an action with structure, on hand-worked values and against scipy."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sb3x.networks.structured import STD_UNIT, Columns, StructuredDistribution
from sb3x.networks.truncated_normal import TruncatedNormal, bin_edges
from sb3x.wrappers.action_layout import BoxLayout
from sb3x.wrappers.action_structure import NONE, ActionStructure
from sb3x.wrappers.dependent_masks import DependentMasks
from sb3x.wrappers.mask_layout import MaskLayout

NUMBER = spaces.Box(0, 1, (1,))
PAIRED = spaces.Tuple([spaces.Discrete(2), spaces.Tuple([NUMBER, NUMBER])])
# A standard normal between -1 and 1 has the mass 0.682689.
AT_ZERO = -0.5 * math.log(2 * math.pi) - math.log(0.682689)
ENTROPY = 0.5 * math.log(2 * math.pi * math.e) + math.log(0.682689) - 0.241971 / 0.682689


def normal(centre, std, levels=0, size=1):
    levels = th.tensor([float(levels)])
    centres, log_std = th.full((size, 1), float(centre)), th.tensor([math.log(std)])
    return TruncatedNormal(centres, log_std, levels, bin_edges(levels))


def in_box(space, outputs, masks=None, size=1, log_std=0.0):
    columns = Columns(ActionStructure.of_box(BoxLayout(space)))
    outputs = th.as_tensor(outputs, dtype=th.float32).expand(size, -1)
    log_stds = th.full(outputs.shape[1:], log_std - math.log(STD_UNIT))
    return StructuredDistribution(columns, outputs, log_stds).apply_masking(masks)


@pytest.mark.parametrize(("centre", "std"), [(0, 1), (0.7, 0.1), (-1.5, 0.1), (3, 0.5), (0, 20)])
def test_a_float_follows_scipys_truncated_normal(centre, std):
    th.manual_seed(0)
    exact = stats.truncnorm((-1 - centre) / std, (1 - centre) / std, centre, std)
    ours = normal(centre, std, size=4000)
    drawn = ours.sample()
    assert stats.kstest(drawn.ravel(), exact.cdf).pvalue > 0.01
    assert (drawn.abs() < 1).float().mean() > 0.999
    np.testing.assert_allclose(ours.log_prob(drawn), exact.logpdf(drawn), atol=1e-3)
    assert ours.entropy()[0].item() == pytest.approx(exact.entropy(), abs=1e-3)


@given(st.floats(-1e4, 1e4), st.floats(-8, 4), st.sampled_from([0, 1, 2, 20]))
def test_far_centres_and_any_spread_give_finite_gradients(centre, log_std, count):
    centres = th.full((8, 1), centre, requires_grad=True)
    log_stds, levels = th.tensor([log_std], requires_grad=True), th.tensor([float(count)])
    numbers = TruncatedNormal(centres, log_stds, levels, bin_edges(levels))
    drawn = th.cat([numbers.sample().detach()[:6], th.tensor([[-1.0], [1.0]])])
    (numbers.log_prob(drawn) + numbers.entropy()).sum().backward()
    assert (drawn.abs() <= 1).all()
    assert th.isfinite(th.cat([centres.grad.ravel(), log_stds.grad])).all()


def test_an_integer_has_the_mass_of_its_bin_and_falls_off_in_order():
    th.manual_seed(0)
    # The edges -1, -0.5, 0, 0.5 and 1 are 2.5, 1.5 and 0.5 deviations below, and 0.5 and 1.5 above.
    masses = np.diff([0.006210, 0.066807, 0.308538, 0.691462, 0.933193])
    probs, numbers = masses / masses.sum(), normal(0.25, 0.5, levels=4, size=4)
    found = numbers.log_prob(th.tensor([[-1.0], [-0.1], [0.4], [1.0]])).exp().ravel()
    np.testing.assert_allclose(found, probs, atol=1e-5)
    assert numbers.entropy()[0].item() == pytest.approx(-(probs * np.log(probs)).sum(), abs=1e-5)
    counts = np.histogram(normal(0.25, 0.5, 4, size=20_000).sample(), np.linspace(-1, 1, 5))[0]
    np.testing.assert_allclose(counts / 20_000, probs, atol=0.01)


def test_only_the_chosen_options_parameter_counts():
    outputs = th.tensor([[0.0, math.log(3), 0.0, 0.0]], requires_grad=True)
    distribution = in_box(PAIRED, outputs)
    log_prob = distribution.log_prob(th.tensor([[0.2, 1.0, 0.9, 0.5]]))
    assert log_prob.item() == pytest.approx(math.log(0.75) + AT_ZERO - 0.125, abs=1e-5)
    of_choice = -0.25 * math.log(0.25) - 0.75 * math.log(0.75)
    assert distribution.entropy().item() == pytest.approx(of_choice + ENTROPY, abs=1e-5)
    (log_prob + distribution.entropy()).backward()
    assert (outputs.grad[0] != 0).tolist() == [True, True, False, True]


@pytest.mark.parametrize(
    ("space", "owners"),
    [
        (PAIRED, (0, 1)),
        ((spaces.Discrete(2), {"walk": (NUMBER, NUMBER), "jump": NUMBER}), (0, 0, 1)),
        ((spaces.Discrete(2), {"a": NUMBER, "b": NUMBER}), (NONE, NONE)),  # Perhaps sorted.
        ({"gear": spaces.Discrete(2), "wheel": NUMBER, "throttle": NUMBER}, (NONE, NONE)),
        ((spaces.Discrete(2), spaces.Box(0, 1, (2,))), (NONE, NONE)),
    ],
)
def test_parameters_belong_to_an_option_only_where_the_space_says_so(space, owners):
    assert ActionStructure.of_box(BoxLayout(space)).owners == owners


def test_a_mixed_actions_probabilities_sum_to_1_and_match_what_the_decoder_reads():
    th.manual_seed(0)
    space = spaces.Tuple(
        [spaces.MultiBinary(1), spaces.Box(3, 5, (), np.int8), spaces.MultiDiscrete([3, 2])]
    )
    layout, outputs = BoxLayout(space), [0.4, 0.3, 1.0, 9.0, -0.5, 0.0, 0.7]
    mask = np.array([1, 1, 1, 0, 1, 1, 1], bool)
    legal = list(itertools.product([0, 1], [3, 4, 5], [0, 2], [0, 1]))
    flat = th.tensor(np.array([layout.encode(([a], b, [c, d])) for a, b, c, d in legal]))
    probs = in_box(space, outputs, mask[None], len(legal), -0.5).log_prob(flat).exp()
    assert probs.sum().item() == pytest.approx(1, abs=1e-5)

    # Without the mask too, since the entries then rank the options for the decoder.
    for given_mask, for_decoder in ((mask[None], None), (None, mask)):
        drawn = in_box(space, outputs, given_mask, 3000, -0.5).sample().numpy()
        assert np.abs(drawn).max() <= 1
        counts = Counter(tuple(np.hstack(layout.decode(each, for_decoder))) for each in drawn)
        assert counts.keys() <= set(legal)
        np.testing.assert_allclose([counts[each] / 3000 for each in legal], probs, atol=0.025)


def test_a_dependent_choice_has_the_probability_of_its_path():
    layout = MaskLayout.of(spaces.MultiDiscrete([2, 3]))
    table = th.tensor([[1.0, 1.0, 5.0], [1.0, 7.0, 3.0]]).log()
    legal = {(): [1, 1], (0,): [1, 1, 0], (1,): [1, 0, 1]}
    masks = DependentMasks.of(layout, [legal.get] * 2, "Env")

    def outputs_after(chosen):
        return table[chosen[0]] if chosen else th.tensor([[1.0, 4.0]] * 2).log()

    columns = Columns(ActionStructure.of_choices(layout, False))
    distribution = StructuredDistribution(columns, outputs_after, None).apply_masking(masks)
    log_prob = distribution.log_prob(th.tensor([[0, 1], [1, 2]]))
    np.testing.assert_allclose(log_prob.exp(), [0.2 * 0.5, 0.8 * 0.75], atol=1e-6)
    np.testing.assert_allclose(distribution.entropy(), [1.193550, 1.062737], atol=1e-5)
    assert masks.rows.tolist() == [[1, 1, 1, 1, 0], [1, 1, 1, 0, 1]]
    assert distribution.mode().tolist() == [[1, 2], [1, 2]]
