"""An example of your own env whose choices depend on each other. Copy it, and train with

sb3x train --algo ppo --env envs/dispatcher.py:Dispatcher -n 200000 --hyperparams policy=SetPolicy
"""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from sb3x.envs import Task

Observation = dict[str, np.ndarray]
N_KINDS = 4


class Dispatcher(gym.Env):
    """Pick a waiting job, and then a machine that can do it, until every job has one.

    A machine works through its jobs one after another. The return is minus the time at which the
    last one finishes. The plant stays the same, and each episode brings new jobs.
    """

    def __init__(self, n_jobs: int = 20, n_machines: int = 10, plant: int = 0) -> None:
        self.action_space = spaces.MultiDiscrete([n_jobs, n_machines])
        self.observation_space = spaces.Dict(
            jobs=spaces.Box(0.0, 1.0, (n_jobs, N_KINDS), np.float32),  # Its size, under its kind.
            machines=spaces.Box(0.0, np.inf, (n_machines, 2 + N_KINDS), np.float32),
        )
        # How long each machine takes for a job of size 1 of each kind, or 0 if it cannot do it.
        rng = np.random.default_rng(plant)
        is_able = rng.random((n_machines, N_KINDS)) < 0.4
        is_able[np.arange(n_machines), np.arange(n_machines) % N_KINDS] = True
        is_able[np.arange(N_KINDS) % n_machines, np.arange(N_KINDS)] = True
        self.paces = is_able * rng.uniform(1.0, 2.0, is_able.shape)
        self.kinds = np.arange(n_jobs) % N_KINDS
        self.sizes, self.busy_until = np.zeros(n_jobs), np.zeros(n_machines)

    def action_masks_after(self, chosen: tuple[int, ...]) -> np.ndarray:
        """Which options of the next choice are legal, given those chosen so far in this step."""
        if not chosen:
            return self.sizes > 0
        (job,) = chosen
        return self.paces[:, self.kinds[job]] > 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.sizes = self.np_random.uniform(0.1, 1.0, len(self.sizes))
        self.busy_until[:] = 0
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        job, machine = action
        time, before = self.sizes[job] * self.paces[machine, self.kinds[job]], self.busy_until.max()
        if time > 0:  # Or else the pair is illegal, and nothing happens.
            self.busy_until[machine] += time
            self.sizes[job] = 0
        reward = float(before - self.busy_until.max())
        return self._observe(), reward, not self.sizes.any(), False, {}

    def describe_task(self) -> Task:
        """Runs show this rule's score beside the agent's."""
        return Task(baseline=longest_first, baseline_name="longest first")

    def _observe(self) -> Observation:
        jobs = np.eye(N_KINDS)[self.kinds] * self.sizes[:, None]
        slack = self.busy_until.max() - self.busy_until
        machines = np.column_stack([self.busy_until, slack, self.paces])
        return {"jobs": jobs.astype(np.float32), "machines": machines.astype(np.float32)}


def longest_first(observation: Observation, masks_after: Callable[..., np.ndarray]) -> Any:
    """The greedy rule: the job whose earliest finish is the latest, on the machine that gives it.

    Where choices depend on each other, a rule gets the env's method in place of a mask.
    """
    machines, jobs = observation["machines"], np.flatnonzero(masks_after(()))
    finishes = machines[:, 0] + observation["jobs"][jobs] @ machines[:, 2:].T
    finishes = np.where([masks_after((job,)) for job in jobs], finishes, np.inf)
    best = finishes.min(axis=1).argmax()
    return jobs[best], finishes[best].argmin()
