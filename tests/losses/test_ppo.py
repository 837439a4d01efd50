import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch as th
from hypothesis import given
from hypothesis import strategies as st

from sb3x.fast.numpy.objectives import loss_and_gradients
from sb3x.losses.ppo import ClippedObjective, approximate_kl, clip_fraction


def test_the_loss_matches_values_worked_by_hand():
    targets = SimpleNamespace(
        old_values=th.tensor([0.0, 0.0, 0.0]),
        old_log_prob=th.zeros(3),
        advantages=th.tensor([2.0, -1.0, -1.0]),
        returns=th.tensor([1.0, 0.0, 2.0]),
    )
    objective = ClippedObjective(0.2, 0.5, ent_coef=0.1, vf_coef=0.5, normalize_advantage=False)
    values, ratio = th.tensor([3.0, 0.3, -1.0]), th.tensor([1.5, 1.5, 0.5])
    terms = objective.loss(values, ratio.log(), th.tensor([1.0, 2.0, 3.0]), targets)
    policy_loss = -(2 * 1.2 - 1.5 - 0.8) / 3
    value_loss = (0.5**2 + 0.3**2 + 2.5**2) / 3
    expected = [policy_loss + 0.5 * value_loss - 0.1 * 2, policy_loss, value_loss, 2]
    assert [term.item() for term in terms[:4]] == pytest.approx(expected, abs=1e-6)


def test_the_diagnostics_match_values_worked_by_hand():
    log_ratio = np.log([2.0, 1.1, 0.5])
    assert approximate_kl(log_ratio) == pytest.approx((0.6 - math.log(1.1)) / 3)
    assert clip_fraction(log_ratio, 0.2) == 2 / 3


@given(st.integers(0, 1000), st.integers(1, 9), st.sampled_from([None, 0.4]), st.booleans())
def test_the_written_out_slopes_are_autograds(seed, size, clip_range_vf, normalize):
    draws = th.randn((7, size), generator=th.Generator().manual_seed(seed)) * 0.3
    names = ("old_values", "old_log_prob", "advantages", "returns")
    targets = SimpleNamespace(**dict(zip(names, draws[3:], strict=True)))
    outputs = draws[:3].clone().requires_grad_()
    objective = ClippedObjective(0.2, clip_range_vf, 0.03, 0.7, normalize)

    expected = objective.loss(*outputs, targets)
    expected.loss.backward()
    terms, slopes = loss_and_gradients(objective, *draws[:3].numpy(), targets)
    for term, reference in zip(terms, expected, strict=True):
        np.testing.assert_allclose(term, reference.detach(), atol=1e-6)
    np.testing.assert_allclose(np.broadcast_arrays(*slopes), outputs.grad, atol=1e-6)
