"""`imitate`: cloning with DAgger (Ross et al. 2011, arXiv:1011.0686), and then the critic."""

import math
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import torch as th
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.finite import require_finite_weights
from sb3x.algorithms.imitation.examples import Examples, play, recorded
from sb3x.algorithms.imitation.students import Student, student_for
from sb3x.algorithms.rules import RuleAgent
from sb3x.envs.task import Rule
from sb3x.errors import InputError
from sb3x.networks.optimization import Descent
from sb3x.user_code import REFERENCE, blamed_on, find_callable
from sb3x.vec.mask_reader import MaskReader
from sb3x.vec.raw_view import RawView
from sb3x.wrappers.arguments import positive_int
from sb3x.wrappers.set_layout import WHOLE, by_key

Model = TypeVar("Model", bound=BaseAlgorithm)

_N_ROUNDS = 4
_WARM_UP_SHARE = 0.5  # Of the gradient steps.
# A net of more weights than this, such as a CNN, gets a lower rate.
_RATE, _SMALL_NET = 5e-3, 50_000


def imitate(
    model: Model,
    expert: Rule | Sequence[Any] | Mapping[str, Any] | str | os.PathLike[str],
    n_timesteps: int = 20_000,
    n_updates: int = 2_000,
    batch_size: int = 128,
    learning_rate: float | None = None,
) -> Model:
    """Train the model's policy to act as an expert does, and warm up its critic. Returns the model.

    It plays in the model's env, but leaves its counters and schedules where they were.

    :param model: one of sb3x's, for a single agent, with any policy.
    :param expert: a function of the env's own observation and its flat mask, or None, that gives an
        action; or `file.py:name` of one. Or recorded steps: a list of `(observation, action)` or
        `(observation, action, mask)`; or a dict or an .npz file of `observations` and `actions`,
        and optionally `action_masks` and `episode_starts`.
    :param n_timesteps: about how many steps a function is asked about. The critic gets as many.
    :param n_updates: about how many gradient steps to take in all.
    :param batch_size: the examples in each.
    :param learning_rate: Adam's at the start, from where it falls. By default it goes by the
        size of the net.
    """
    student = student_for(model, positive_int("batch_size", batch_size))
    n_timesteps = positive_int("n_timesteps", n_timesteps)
    n_warming = math.ceil(_WARM_UP_SHARE * positive_int("n_updates", n_updates))
    if model.env is None:
        raise InputError("This model has no env. Pass env= to load(), or call set_env().")
    found, lessons = find_expert(expert), _Lessons(student, learning_rate)
    model._last_obs = None  # The env moves on, so that `learn` must reset it.
    if not callable(found):
        lessons.examples = recorded(student.model, found)
        _fit_statistics(model, lessons.examples)
    lessons.plan(n_updates - n_warming)
    for index in range(_N_ROUNDS):
        if callable(found):
            # After the first round the model plays, so that it learns to mend its own mistakes.
            new = play(student.model, found, math.ceil(n_timesteps / _N_ROUNDS), index == 0)
            lessons.examples = lessons.examples.joined(new) if index else new
        for _ in range(math.ceil((n_updates - n_warming) / _N_ROUNDS)):
            lessons.step()
    lessons.plan(n_warming)
    student.warm_up(n_timesteps, n_warming, lessons.step)
    while lessons.n_left > 0:
        lessons.step()
    model.policy.set_training_mode(False)
    model._last_obs = None
    require_finite_weights(model)
    return model


def find_expert(expert: Any) -> Any:
    """What a reference to code names. Anything else is returned as it is."""
    if not (isinstance(expert, str) and REFERENCE.fullmatch(expert)):
        return expert
    with blamed_on(expert):
        return find_callable(expert)


def require_teachable(model: Any, venv: VecEnv, expert: str | None, rule: str | None) -> None:
    """Try a run's `imitate` and `rule` before it starts. `venv` is a spare env."""
    if expert is not None:
        student_for(model, 1)
    for found in map(find_expert, filter(None, (expert, rule))):
        if callable(found):
            seen: Any = venv.reset()
            RuleAgent(found, venv).predict(seen, MaskReader(venv, seen, through_box=True).read())
        else:
            recorded(model, found)


class _Lessons:
    """It has an optimizer of its own, so that the model's keeps its state and its schedule."""

    examples: Examples

    def __init__(self, student: Student, rate: float | None) -> None:
        self._student = student
        weights = list(student.policy.parameters())
        size = sum(each.numel() for each in weights)
        self._rate = rate or _RATE * min(1.0, _SMALL_NET / size) ** 0.5
        self._optimizer = th.optim.Adam(weights, self._rate)
        self._descend = partial(Descent(), self._optimizer, max_norm=1.0)

    def plan(self, n_steps: int) -> None:
        """Begin a stretch, over which the rate falls."""
        self._n_planned = self.n_left = max(n_steps, 1)

    def step(self, other_loss: th.Tensor | float = 0.0) -> None:
        student, share_left = self._student, self.n_left / self._n_planned
        self._optimizer.param_groups[0]["lr"] = self._rate * max(share_left, 0.02)
        student.policy.set_training_mode(True)
        self._descend(student.loss(student.draw(self.examples)) + other_loss)
        self.n_left -= 1


def _fit_statistics(model: Any, examples: Examples) -> None:
    """Or a record would be learnt on a scale that changes with the first steps in the env."""
    normalizer = RawView(model.env).normalizer
    if normalizer and normalizer.norm_obs and normalizer.training:
        parts: Any = examples.observations
        normalizer.old_obs = parts.get(WHOLE, parts)
        for key, moments in by_key(normalizer.obs_rms).items():
            moments.update(parts[key])
