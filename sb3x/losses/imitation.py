"""The losses of behaviour cloning (Pomerleau 1988)."""

import torch as th


def cloning_loss(log_prob: th.Tensor, entropy: th.Tensor, ent_coef: float) -> th.Tensor:
    """Minus the log-probability of the expert's actions, `[batch]`, less a bonus for entropy.

    The bonus keeps near misses likely enough to be tried, so that training can pass the expert.
    """
    return -(log_prob.mean() + ent_coef * entropy.mean())


def ranking_loss(
    scores: th.Tensor, actions: th.Tensor, masks: th.Tensor | None, margin: float
) -> th.Tensor:
    """Falls as the expert's action outscores the other legal ones by more than `margin`.

    It is a smooth form of DQfD's large-margin loss (Hester et al. 2018, arXiv:1704.03732).
    `scores` and `masks` are `[batch, option]`, and `actions` `[batch]`.
    """
    legal = scores if masks is None else scores.where(masks, -th.inf)
    return th.nn.functional.cross_entropy(legal / margin, actions)
