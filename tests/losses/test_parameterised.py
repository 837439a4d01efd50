import pytest
import torch as th

from sb3x.losses.parameterised import actor_loss, best_value, bounded

Q_VALUES = th.tensor([[1.0, 5.0, 2.0], [-4.0, -3.0, 0.0]])
MASKS = th.tensor([[True, False, True], [True, True, False]])


def test_the_best_value_is_that_of_a_legal_choice():
    assert best_value(Q_VALUES, None).tolist() == [[5], [0]]
    assert best_value(Q_VALUES, MASKS).tolist() == [[2], [-3]]


def test_the_actor_raises_the_sum_of_the_legal_values():
    assert actor_loss(Q_VALUES, None) == -(8 - 7) / 2
    assert actor_loss(Q_VALUES, MASKS) == -(3 - 7) / 2


@pytest.mark.parametrize(
    ("parameter", "gradient", "value", "inverted"),
    [
        (0.5, -2, 0.5, -0.5),  # Descent raises it, with a quarter of the range left.
        (0.5, 2, 0.5, 1.5),
        (1.0, -2, 1.0, 0.0),
        (1.5, -2, 1.0, 0.5),
        (-1.5, 2, -1.0, -0.5),
        (-1.5, -2, -1.0, -2.5),
    ],
)
def test_gradients_shrink_toward_a_bound_and_turn_beyond_it(parameter, gradient, value, inverted):
    parameter = th.tensor(parameter, requires_grad=True)
    result = bounded(parameter)
    (gradient * result).backward()
    assert (result, bounded(parameter.detach()), parameter.grad) == (value, value, inverted)
