import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch as th
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, kl_divergence

from sb3x.fast.numpy.objectives import loss_and_gradients
from sb3x.losses.policy_gradient import AdvantageObjective, ReinforceObjective
from sb3x.losses.ppg import auxiliary_loss, choices_kl, normals_kl
from sb3x.networks.distributions import ChoiceGrid, MaskedChoices


def targets(advantages, old_log_prob, returns):
    values = {"advantages": advantages, "old_log_prob": old_log_prob, "returns": returns}
    return SimpleNamespace(**{name: th.as_tensor(value) for name, value in values.items()})


def test_a2cs_loss_matches_values_worked_by_hand():
    objective = AdvantageObjective(ent_coef=0.1, vf_coef=0.5, normalize_advantage=False)
    values, log_prob, entropy = th.tensor([[1.0, 0.0], [-1.0, -2.0], [0.5, 1.5]])
    terms = objective.loss(values, log_prob, entropy, targets([3.0, -1.0], log_prob, [2.0, 3.0]))
    policy_loss, value_loss = -(-3 + 2) / 2, (1 + 9) / 2
    expected = [policy_loss + 0.5 * value_loss - 0.1, policy_loss, value_loss, 1]
    assert [term.item() for term in terms[:4]] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("normalize", "old_probs", "weights"),
    [
        (False, [0.5, 0.25, 0.1], [1, 2, 3]),
        (True, [0.5, 0.25, 0.1], [-1, 0, 1]),
        (False, [0.25, 0.5, 0.1], [1, 2 / 2, 3]),  # Ratios of 2, which is cut to 1, and of 1/2.
    ],
)
def test_reinforces_loss_and_gradient_match_values_worked_by_hand(normalize, old_probs, weights):
    log_prob = th.tensor([0.5, 0.25, 0.1]).log().requires_grad_()
    batch = targets([1.0, 2.0, 3.0], th.tensor(old_probs).log(), [1.0, 2.0, 3.0])
    loss = ReinforceObjective(0.1, normalize).loss(th.zeros(3), log_prob, th.ones(3), batch).loss
    loss.backward()
    assert loss.item() == pytest.approx(-np.dot(weights, np.log([0.5, 0.25, 0.1])) / 3 - 0.1)
    assert log_prob.grad.tolist() == pytest.approx(np.divide(weights, -3))


@given(st.integers(0, 1000), st.integers(1, 9), st.booleans(), st.booleans())
def test_the_written_out_slopes_are_autograds(seed, size, is_a2c, normalize):
    draws = th.randn((6, size), generator=th.Generator().manual_seed(seed))
    outputs, batch = draws[:3].clone().requires_grad_(), targets(*draws[3:])
    a2c, reinforce = AdvantageObjective(0.03, 0.7, normalize), ReinforceObjective(0.03, normalize)
    objective = a2c if is_a2c else reinforce
    expected = objective.loss(*outputs, batch).loss
    expected.backward()
    terms, slopes = loss_and_gradients(objective, *draws[:3].numpy(), batch)
    assert terms.loss == pytest.approx(expected.item(), abs=1e-5)
    np.testing.assert_allclose(np.broadcast_arrays(*slopes), outputs.grad, atol=1e-5)


@pytest.mark.parametrize(
    ("moments", "actor_loss"),
    [((0, 1), (2**2 + 2**2) / 4), ((2, 0.1), 0), ((1, 2), (0.5**2 + 0**2) / 4)],
)
def test_ppgs_auxiliary_loss_matches_values_worked_by_hand(moments, actor_loss):
    actor_values, values, returns, kl = th.tensor([[0.0, 1.0], [1.0, 2.0], [2.0, 3.0], [0.1, 0.3]])
    terms = auxiliary_loss(actor_values, values, returns, kl, 3.0, moments)
    assert [term.item() for term in terms] == pytest.approx(
        [actor_loss + 3 * 0.2 + 0.5, actor_loss, 0.5, 0.2]
    )


def test_the_kl_of_choices_is_among_the_legal_options_alone():
    grid, mask = ChoiceGrid([3, 2], th.device("cpu")), th.tensor([[1, 1, 0, 1, 1]])
    logits = th.tensor([[1.0, 3.0, 500.0, 1.0, 1.0]]).log().requires_grad_()
    old, new = (MaskedChoices(grid, each, mask).log_probs for each in (th.zeros(1, 5), logits))
    kl = choices_kl(old, new)
    kl.backward()
    assert kl.item() == pytest.approx(0.5 * math.log(0.5 / 0.25) + 0.5 * math.log(0.5 / 0.75))
    assert logits.grad[0].tolist() == pytest.approx([-0.25, 0.25, 0, 0, 0], abs=1e-6)


def test_the_kl_of_normals_is_torchs():
    old, new = th.rand((2, 2, 5, 3), generator=th.Generator().manual_seed(0)) + 0.1
    th.testing.assert_close(normals_kl(old, new), kl_divergence(Normal(*old), Normal(*new)).sum(1))
