import math

import pytest
import torch as th

from sb3x.losses.imitation import cloning_loss, ranking_loss


def test_cloning_loss():
    loss = cloning_loss(th.tensor([-1.0, -3.0]), th.tensor([0.5, 1.5]), ent_coef=0.1)
    assert loss.item() == pytest.approx(2.0 - 0.1)


def test_ranking_loss_ignores_illegal_options():
    scores, masks = th.tensor([[1.0, 0.5, 9.0]]), th.tensor([[True, True, False]])
    loss = ranking_loss(scores, th.tensor([0]), masks, margin=0.25)
    assert loss.item() == pytest.approx(math.log(1 + math.exp(-2)))
