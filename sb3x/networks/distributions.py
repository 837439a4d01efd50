"""One masked distribution over all the choices of a discrete action."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch as th
from torch.nn import functional as F

from sb3x.networks.rows import array_module

# Finite, so that 0 * log(0) is 0 in the entropy, and far below any real logit.
ILLEGAL_LOGIT = -1e30
# Keeps sampling noise finite, so that a masked option cannot win.
LEAST_UNIFORM = 1e-20
NAN_POLICY = "The policy gave NaN. Is there one in the observation?"


class ChoiceGrid:
    """Arranges flat logits as `[option, batch, choice]`, padding the shorter choices.

    Options come first because torch's softmax is several times slower along a short last axis.
    """

    _columns: th.Tensor | None = None
    _places: th.Tensor | None = None

    def __init__(self, sizes: Sequence[int], device: th.device | None = None) -> None:
        self.n_choices, self.n_options, self.width = len(sizes), max(sizes), sum(sizes)
        if len(sizes) > 1 and min(sizes) < self.n_options:
            counts, options = th.tensor(sizes)[:, None], th.arange(self.n_options)
            columns = counts.cumsum(0) - counts + options
            self._columns = columns.where(options < counts, sum(sizes)).ravel().to(device)
            ends = zip(range(0, len(self._columns), self.n_options), sizes, strict=True)
            self._places = th.tensor([i + j for i, n in ends for j in range(n)], device=device)

    def arrange(self, logits: th.Tensor) -> th.Tensor:
        if self._columns is not None:
            logits = F.pad(logits, (0, 1), value=ILLEGAL_LOGIT).index_select(1, self._columns)
        return logits.view(-1, self.n_choices, self.n_options).permute(2, 0, 1).contiguous()

    def flatten(self, grid: th.Tensor) -> th.Tensor:
        """Undoes `arrange`."""
        flat = grid.permute(1, 2, 0).flatten(1)
        return flat if self._places is None else flat.index_select(1, self._places)


class MaskedChoices:
    """Independent categorical choices, computed together.

    `logits` and `masks` are `[batch, options of all choices]`; actions are `[batch, choice]`.
    """

    def __init__(self, grid: ChoiceGrid, logits: th.Tensor, masks: th.Tensor | None) -> None:
        if masks is not None:
            logits = logits.add(1.0 - masks.to(logits.dtype), alpha=ILLEGAL_LOGIT)
        self.grid, self.log_probs = grid, grid.arrange(logits).log_softmax(0)

    def sample(self, rng: np.random.Generator | None = None) -> th.Tensor:
        """By the Gumbel-max trick. With `rng`, it draws what `NumpyChoices` would."""
        return (self.log_probs + gumbel_noise(self.log_probs, rng)).max(0).indices

    def mode(self) -> th.Tensor:
        return self.log_probs.max(0).indices

    def log_prob(self, actions: th.Tensor) -> th.Tensor:
        return self.log_probs.gather(0, actions[None]).sum((0, 2))

    def entropy(self) -> th.Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum((0, 2))

    def part_log_probs(self, actions: th.Tensor, owners: th.Tensor | None) -> th.Tensor:
        """`[batch, part]`. The parts are the choices, or else the `owners` of one's options."""
        chosen = self.log_probs.gather(0, actions[None])[0]
        if owners is None:
            return chosen
        return owned_log_probs(self.log_probs[..., 0].exp(), chosen[:, 0], actions[:, 0], owners).T


def uniform_noise(like: th.Tensor, rng: np.random.Generator | None = None) -> th.Tensor:
    """With `rng`, what a twin in numpy would draw, which has its last two axes swapped."""
    if rng is None:
        return th.rand_like(like)
    return th.from_numpy(rng.random(like.mT.shape, np.float32)).mT


def gumbel_noise(like: th.Tensor, rng: np.random.Generator | None = None) -> th.Tensor:
    return uniform_noise(like, rng).clamp_min_(LEAST_UNIFORM).log_().neg_().log_().neg_()


def owned_log_probs(probs: Any, log_prob: Any, actions: Any, owners: Any) -> Any:
    """One choice as each part sees it: which of its own options was taken, or that none was.

    `probs` is `[option, batch]`, `owners` `[part, option]` of 0 and 1, and the result
    `[part, batch]`. They are tensors or arrays.
    """
    xp = array_module(probs)
    passed_over = xp.log((1.0 - owners @ probs).clip(min=1e-6))
    return xp.where(owners[:, actions] > 0, log_prob, passed_over)
