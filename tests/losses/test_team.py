import math

import pytest
import torch as th

from sb3x.losses import team


def steps(*values):
    """One sequence of one agent."""
    return th.tensor(values, dtype=th.float32).view(1, -1, 1)


def test_means_leave_out_what_has_no_weight():
    assert team.td_loss(steps(1, 5, 99), steps(2, 2, 0), steps(1, 1, 0)) == (1 + 9) / 2
    assert team.masked_mean(steps(3), steps(0)) == 0
    spread = team.standardized(steps(1, 3, 99), steps(1, 1, 0)).ravel()[:2]
    assert spread.tolist() == pytest.approx([-1 / math.sqrt(2), 1 / math.sqrt(2)])


def test_an_overestimate_counts_alpha_times():
    loss = team.optimistic_td_loss(steps(1, 5), steps(2, 2), steps(1, 1), alpha=0.1)
    assert loss.item() == pytest.approx((1 + 0.1 * 9) / 2)


def test_qtran_wants_no_gap_at_the_best_and_no_negative_one_elsewhere():
    assert team.qtran_constraints(steps(1, -3), steps(2, -4), steps(1, 1)) == (5, 8)


def test_lambda_returns_bootstrap_where_a_sequence_is_cut():
    rewards, values, filled = steps(1, 2, 99), steps(10, 20, 99), steps(1, 1, 0)
    cut = team.lambda_returns(rewards, steps(0.5, 0.5, 0.5), values, filled, lambda_=0.25)
    assert cut.ravel()[:2].tolist() == [1 + 0.5 * (0.75 * 10 + 0.25 * 12), 12]
    ended = team.lambda_returns(rewards, steps(0.5, 0, 0.5), values, filled, lambda_=0.25)
    assert ended.ravel()[:2].tolist() == [1 + 0.5 * (0.75 * 10 + 0.25 * 2), 2]


def test_the_policy_loss_with_and_without_clipping():
    log_prob, old, advantages = steps(2, 2).log(), steps(0, 0), steps(1, -3)
    clipped = team.policy_loss(log_prob, old, advantages, steps(1, 1), clip_range=0.2)
    assert clipped.item() == pytest.approx(-(1.2 - 6) / 2)
    assert team.policy_loss(log_prob, old, advantages, steps(1, 1), None) == pytest.approx(
        math.log(2)
    )


@pytest.mark.parametrize(
    ("clip_range", "huber_delta", "expected"),
    [(None, None, 1), (0.5, None, 3.5**2), (0.5, 2, 2 * (2 * 3.5 - 2)), (None, 2, 1)],
)
def test_the_value_loss(clip_range, huber_delta, expected):
    assert (
        team.value_loss(steps(3), steps(0), steps(4), steps(1), clip_range, huber_delta) == expected
    )
