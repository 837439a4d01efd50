"""`JobShop-v0`, and its Gantt chart."""

import os
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.envs.batched import BatchedEnv
from sb3x.envs.jobshop.or_library import read_or_library
from sb3x.envs.jobshop.rules import most_work_remaining
from sb3x.envs.jobshop.shops import COLUMNS, Shops
from sb3x.envs.task import Task
from sb3x.errors import InputError
from sb3x.wrappers.arguments import positive_int, set_render_mode

_WIDTH, _HEIGHT, _MARGIN = 800, 400, 32


class JobShopEnv(BatchedEnv[Shops]):
    """Run each job's operations, in order, on their machines. The return is minus the makespan.

    An action is the job whose next operation starts now. The last step's `info` has the `makespan`,
    and the `starts` of all operations, job by job.

    :param n_jobs: how many each episode draws.
    :param n_machines: each job visits every one, in a random order, for 1 to 99 units of time.
    :param instance: a file in the OR-Library's form, whose jobs every episode has instead.
    :param instance_name: which one, if the file holds several.
    :param render_mode: None or `rgb_array`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        n_jobs: int = 10,
        n_machines: int = 10,
        instance: str | os.PathLike[str] | None = None,
        instance_name: str | None = None,
        render_mode: str | None = None,
    ) -> None:
        if instance is None and instance_name is not None:
            raise InputError("instance_name picks from a file, but no instance was given.")
        set_render_mode(self, render_mode)
        self._file = None if instance is None else read_or_library(instance, instance_name)
        sizes = positive_int("n_jobs", n_jobs), positive_int("n_machines", n_machines)
        self.n_jobs, self.n_machines = self._file.machines.shape if self._file else sizes
        self.action_space = spaces.Discrete(self.n_jobs)
        self.observation_space = spaces.Dict(
            jobs=spaces.Box(-np.inf, np.inf, (self.n_jobs, len(COLUMNS)), np.float32),
            present=spaces.MultiBinary(self.n_jobs),
        )
        super().__init__()

    def _make_simulator(self, batch_shape: tuple[int, ...]) -> Shops:
        return Shops(batch_shape, self.n_jobs, self.n_machines, self._file)

    @property
    def machines(self) -> np.ndarray:
        """This episode's, as `[job, operation]`."""
        return self._own(self.simulator.machines)

    @property
    def durations(self) -> np.ndarray:
        """This episode's, as `[job, operation]`."""
        return self._own(self.simulator.durations)

    def _own(self, table: np.ndarray) -> np.ndarray:
        return table[self.simulator.index(self.lane), :, : self.n_machines].astype(int)

    def describe_task(self) -> Task:
        rule = most_work_remaining
        return Task(data=self._file, baseline=rule, baseline_name="most work remaining")

    def render(self) -> Any:
        """The schedule so far as a Gantt chart: a row for each machine, a colour for each job."""
        if self.render_mode is None:
            return None
        from PIL import Image, ImageDraw

        machines, starts = self.machines, self._own(self.simulator.starts)
        n_done = self.simulator.n_done[self.simulator.index(self.lane)]
        ends = (starts + self.durations) * (np.arange(self.n_machines) < n_done[:, None])
        # Room for a typical schedule, so that a film's scale seldom changes.
        usual = self.durations.mean() * (self.n_jobs + self.n_machines)
        across = (_WIDTH - 2 * _MARGIN) / max(ends.max(), usual, 1)
        down = (_HEIGHT - 2 * _MARGIN) / self.n_machines
        image = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
        pen = ImageDraw.Draw(image)
        pen.text((_MARGIN, 10), f"makespan {ends.max()}", "black")
        for machine in range(self.n_machines):
            pen.text((4, _MARGIN + (machine + 0.5) * down), f"M{machine}", "black", anchor="lm")
        for job, operation in np.argwhere(ends):
            left, right = _MARGIN + across * np.array(
                [starts[job, operation], ends[job, operation]]
            )
            top = _MARGIN + down * machines[job, operation]
            colour = f"hsl({360 * job // self.n_jobs}, 65%, {62 + 16 * (job % 2)}%)"
            pen.rectangle((left, top + 0.1 * down, right, top + 0.9 * down), colour, "dimgray")
            if right - left > pen.textlength(str(job)) + 2:
                pen.text(((left + right) / 2, top + down / 2), str(job), "black", anchor="mm")
        return np.array(image)
