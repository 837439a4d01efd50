from types import SimpleNamespace

import numpy as np
import pytest
import torch as th
from hypothesis import given
from hypothesis import strategies as st
from sb3_contrib.common.maskable.distributions import MaskableMultiCategoricalDistribution

from sb3x.fast.numpy.distributions import NumpyChoiceGrid, NumpyChoices, NumpyGaussian
from sb3x.networks.distributions import ChoiceGrid, MaskedChoices


def twins(sizes, logits, masks):
    return (
        MaskedChoices(ChoiceGrid(sizes, th.device("cpu")), logits, masks),
        NumpyChoices(NumpyChoiceGrid(sizes), logits.detach().numpy().T, masks.numpy()),
    )


@given(st.lists(st.integers(1, 5), min_size=1, max_size=4), st.integers(0, 1000))
def test_both_versions_equal_sb3_contribs(sizes, seed):
    th.manual_seed(seed)
    logits = (3 * th.randn(6, sum(sizes))).requires_grad_()
    masks = th.cat([(draw := th.rand(6, n)) >= 0.6 * draw.amax(1, True) for n in sizes], dim=1)
    stock = MaskableMultiCategoricalDistribution(sizes).proba_distribution(logits)
    stock.apply_masking(masks)
    actions, slopes = stock.sample(), th.randn(6)
    in_torch, in_numpy = twins(sizes, logits, masks)

    def results(choices):
        log_prob, entropy = choices.log_prob(actions), choices.entropy()
        (gradient,) = th.autograd.grad(log_prob @ slopes + 0.3 * entropy.sum(), logits)
        return log_prob.detach(), entropy.detach(), gradient

    taken = actions.numpy().T
    by_hand = (
        in_numpy.log_prob(taken),
        in_numpy.entropy(),
        in_numpy.backward(taken, slopes.numpy(), 0.3).T,
    )
    for expected, *found in zip(results(stock), results(in_torch), by_hand, strict=True):
        np.testing.assert_allclose(found, [expected] * 2, atol=1e-5)
    assert th.equal(in_torch.mode(), stock.mode())


def test_samples_follow_the_masked_probabilities():
    th.manual_seed(0)
    logits = th.tensor([1.0, 1e12, 3.0, 1.0, 4.0]).log().repeat(20_000, 1)
    masks = th.tensor([True, False, True, True, True]).repeat(20_000, 1)
    in_torch, in_numpy = twins([3, 2], logits, masks)
    for first, second in (in_torch.sample().numpy().T, in_numpy.sample(np.random.default_rng(0))):
        assert np.bincount(first) / 20_000 == pytest.approx([0.25, 0, 0.75], abs=0.01)
        assert np.bincount(second) / 20_000 == pytest.approx([0.2, 0.8], abs=0.01)
        assert 1 not in first


def test_the_least_noise_cannot_pick_a_masked_option(monkeypatch):
    monkeypatch.setattr(th, "rand_like", th.zeros_like)
    in_torch, in_numpy = twins([2], th.zeros(1, 2), th.tensor([[False, True]]))
    assert in_torch.sample().item() == in_numpy.sample(SimpleNamespace(random=np.zeros)).item() == 1


def test_gaussian_samples_have_its_mean_and_spread():
    th.manual_seed(0)
    mean = np.tile(np.float32([[1], [-2]]), 20_000)
    samples = NumpyGaussian(mean, np.log(np.float32([0.5, 2]))).sample()
    assert samples.mean(axis=1) == pytest.approx([1, -2], abs=0.05)
    assert samples.std(axis=1) == pytest.approx([0.5, 2], rel=0.03)
