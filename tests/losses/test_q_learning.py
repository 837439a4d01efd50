import math

import pytest
import torch as th

from sb3x.errors import Notice
from sb3x.losses import q_learning, soft
from sb3x.networks.q_heads import CategoricalHead, QuantileHead, ScalarHead

T = th.tensor


def test_the_scalar_loss():
    # Targets are 1 + 0.5 * 3 = 2.5 and 2 + 0 * 9 = 2, so the errors are -0.5 and 3.
    (losses, slopes), errors = ScalarHead().loss(
        T([[2.0], [5.0]]), T([[3.0], [9.0]]), T([[1.0], [2.0]]), T([[0.5], [0.0]])
    )
    assert losses.ravel().tolist() == [0.125, 2.5]
    assert slopes.ravel().tolist() == [-0.5, 1.0]
    assert errors.ravel().tolist() == [-0.5, 3.0]


@pytest.mark.parametrize(
    ("returns", "expected"),
    [
        ([0.0, 1.0, 2.0], [0.2, 0.3, 0.5]),  # On the atoms, where floor and ceiling are the same.
        ([0.5, 1.0, 1.5], [0.1, 0.65, 0.25]),
        ([0.25, 0.25, 0.25], [0.75, 0.25, 0.0]),
        ([-7.0, 2.0, 9.0], [0.2, 0.0, 0.8]),
    ],
)
def test_the_projection(returns, expected):
    projected = q_learning.project(T([[0.2, 0.3, 0.5]]), T([returns]), 0.0, 2.0)
    assert projected[0].tolist() == pytest.approx(expected)


def test_the_categorical_loss():
    # The target is [0.1, 0.65, 0.25], as above, and the estimate is [0.25, 0.5, 0.25].
    head = CategoricalHead(3, 0.0, 2.0)
    taken, following = T([[0.25, 0.5, 0.25]]).log(), T([[0.2, 0.3, 0.5]]).log()
    (losses, slopes), _ = head.loss(taken, following, T([[0.5]]), T([[0.5]]))
    assert losses.item() == pytest.approx(0.1 * math.log(0.4) + 0.65 * math.log(1.3))
    assert slopes[0].tolist() == pytest.approx([0.15, -0.15, 0.0], abs=1e-6)
    assert head.q_values(following[None]).item() == pytest.approx(1.3)


def test_the_quantile_loss():
    # The targets are 0.5 and 3. The quantile at 1/4 is 0, below both: 0.25 * (0.125 + 2.5) / 2.
    # That at 3/4 is 2, between them: (0.25 * 1 + 0.75 * 0.5) / 2.
    (losses, slopes), _ = QuantileHead(2).loss(
        T([[0.0, 2.0]]), T([[-1.0, 4.0]]), T([[1.0]]), T([[0.5]])
    )
    assert losses.item() == pytest.approx(0.328125 + 0.3125)
    assert slopes[0].tolist() == pytest.approx([-0.1875, -0.25])


@pytest.mark.parametrize("head", [ScalarHead(), CategoricalHead(5, -2, 2), QuantileHead(5)])
def test_the_slopes_are_autograds(head):
    th.manual_seed(0)
    taken = (2 * th.randn(16, head.size)).requires_grad_()
    fit, _ = head.loss(taken, th.randn(16, head.size), th.randn(16, 1), th.rand(16, 1))
    fit.losses.sum().backward()
    th.testing.assert_close(fit.slopes, taken.grad)


def test_returns_outside_the_atoms_are_reported():
    head, uniform = CategoricalHead(3, 0.0, 2.0), th.zeros(1, 3)
    head.check_range(uniform, T([[2.0]]), T([[0.9]]))  # 2.9 is within an atom of the range.
    with pytest.warns(Notice, match="v_max=2.0"):
        head.check_range(uniform, T([[2.2]]), T([[0.9]]))


def test_greedy_takes_the_best_legal_action():
    masks = T([[True, False, True]])
    assert q_learning.greedy(T([[-9.0, 5.0, -7.0]]), masks).item() == 2


def test_the_squashed_gaussian():
    actions, log_prob = soft.squashed_gaussian(T([[1.0]]), T([[2.0]]).log(), T([[-0.25]]))
    density = math.exp(-(0.25**2) / 2) / (2 * math.sqrt(2 * math.pi))
    assert actions.item() == pytest.approx(math.tanh(0.5))
    assert log_prob.item() == pytest.approx(math.log(density * math.cosh(0.5) ** 2), abs=1e-5)


def test_the_soft_value_of_a_choice():
    probs = T([[0.25, 0.75]])
    value = soft.soft_value(probs, probs.log(), T([[4.0, 8.0]]), T(2.0))
    assert value.item() == pytest.approx(7 + 2 * 0.562335)


def test_the_critic_and_temperature_losses():
    critics, target = (T([[1.0], [2.0]]), T([[3.0], [0.0]])), T([[1.0], [1.0]])
    assert soft.critic_loss(critics, target, None).item() == 3.0
    assert soft.critic_loss(critics, target, T([[0.5], [0.0]])).item() == 1.0
    assert soft.temperature_loss(T([2.0]), T([1.0, 2.0]), -1.0).item() == 5.0


def test_munchausen_adds_a_clipped_log_probability_and_takes_a_soft_value_over_legal_actions():
    log3 = th.tensor(3.0).log().item()
    before = th.tensor([[0.0, 0.5 * log3, 9.0], [0.0, 5.0, 9.0]])[..., None]
    after = th.tensor([[1.0, 1.0, 9.0], [2.0, 9.0, 9.0]])[..., None]
    masks = th.tensor([[True, True, False]] * 2), th.tensor([[1, 1, 0], [1, 0, 0]]).bool()
    bonus, value = q_learning.munchausen(before, th.zeros(2, 1).long(), after, *masks, 0.5)
    th.testing.assert_close(bonus, th.tensor([[0.5 * -1.386294], [-1.0]]))
    th.testing.assert_close(value, th.tensor([[1 + 0.5 * 0.693147], [2.0]]))


def test_lambda_returns_mix_in_later_rewards_until_an_episode_ends():
    rewards, values = th.tensor([[1.0], [2], [4], [8]]), th.tensor([[10.0], [20], [30], [40]])
    discounts, lambdas = th.full((4, 1), 0.5), th.tensor([[0.5], [0], [0.5], [0]])
    returns = q_learning.lambda_returns(rewards, discounts, values, lambdas)
    assert returns.ravel().tolist() == [1 + 0.5 * 11, 2 + 0.5 * 20, 4 + 0.5 * 29, 8 + 0.5 * 40]
