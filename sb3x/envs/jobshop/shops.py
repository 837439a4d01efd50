"""Non-delay schedules that grow by one operation a step."""

from typing import Any

import numpy as np

from sb3x.envs.batched import Lane
from sb3x.envs.instances import PickingSimulator
from sb3x.envs.jobshop.or_library import Instance

COLUMNS = (
    *("can_start", "wait", "duration", "work_left", "operations_left", "slack"),
    *("machine_slack", "next_duration", "next_machine_slack", "next_wait", "third_machine_slack"),
    *("bottleneck_ahead", "lead_to_bottleneck", "unpaid"),
)
"""Of the table of jobs. docs/sets.md says what each is."""

_LONGEST = 99
_NEVER = np.float32(np.inf)


class Shops(PickingSimulator):
    """The machine that can start soonest chooses among the jobs that are ready for it by then.

    The rewards add up to minus the makespan. A step costs what it adds to a lower bound of that,
    and an equal share of the bound that the episode began with.
    """

    def __init__(
        self, batch_shape: tuple[int, ...], n_jobs: int, n_machines: int, file: Instance | None
    ) -> None:
        super().__init__(batch_shape)
        size, self._file = len(self.lanes), file
        self.n_machines, self._n_steps = n_machines, n_jobs * n_machines
        # Three more operations, of no duration and on a spare machine, follow each job's last.
        self.machines = np.full((size, n_jobs, n_machines + 3), n_machines)
        self.durations = np.zeros(self.machines.shape, np.float32)
        self.starts = np.zeros((size, n_jobs, n_machines), int)
        self.n_done = np.zeros((size, n_jobs), int)
        self.legal = np.ones((size, n_jobs), bool)
        self._job_free, self._job_work = np.zeros((2, size, n_jobs), np.float32)
        self._machine_free, self._machine_work = np.zeros((2, size, n_machines + 1), np.float32)
        self._work_before = np.zeros((size, n_machines + 1, n_jobs), np.float32)
        self._unit, self._first_bound = np.ones((2, size, 1), np.float32)
        self._look_ahead()

    def reset(self, lane: Lane, rng: np.random.Generator) -> None:
        self.reset_many([self.index(lane)], [rng])

    def reset_many(self, lanes: Any, rngs: Any) -> None:
        for lane, rng in zip(lanes, rngs, strict=True):
            machines, durations = self._file or self._draw(rng)
            self.machines[lane, :, :-3], self.durations[lane, :, :-3] = machines, durations
            loads = np.bincount(machines.ravel(), durations.ravel(), self.n_machines + 1)
            self._job_work[lane], self._machine_work[lane] = durations.sum(1), loads
            jobs = np.arange(len(machines))[:, None]
            self._work_before[lane] = -1
            self._work_before[lane, machines, jobs] = durations.cumsum(1) - durations
            self._unit[lane] = durations.mean() or 1.0
        self.n_done[lanes] = self._job_free[lanes] = self._machine_free[lanes] = 0
        self._look_ahead()
        self._first_bound[lanes] = self._bound[lanes]

    def observe(self, lane: Lane = ()) -> dict[str, np.ndarray]:
        """Times are in mean durations, and long ones are shares of the time that is left."""
        lanes, unit, now = self.lanes[:, None], self._unit, self._now
        horizon = self._bound - now + unit
        machines, durations = self._ahead(self.machines, 3), self._ahead(self.durations, 2)
        slacks = (self._bound - self._machine_ends)[lanes, machines] / horizon
        is_left, ends = self.n_done < self.n_machines, self._ready + durations[0]
        bottleneck = self._machine_ends[:, :-1].argmax(1)
        work_done = self.durations.sum(2) - self._job_work
        lead = self._work_before[self.lanes, bottleneck] - work_done
        share_left = 1 - self.n_done.sum(1, keepdims=True) / self._n_steps
        n_left = self.n_machines - self.n_done
        queue_ends = self._queue_ends(machines[0], durations[0])[lanes, machines[1]]
        columns = [
            self.legal,
            (self._ready - now) / unit,
            durations[0] / unit,
            self._job_work / horizon,
            n_left / n_left.max(1, keepdims=True).clip(1),
            (self._bound - self._ready - self._job_work) / horizon,
            slacks[0],
            durations[1] / unit,
            slacks[1],
            np.tanh((queue_ends - ends) / unit / 2),
            slacks[2],
            lead >= 0,
            lead.clip(0) / horizon,
            share_left * self._first_bound / unit / sum(self.starts.shape[1:]),
        ]
        jobs = np.stack([column * is_left for column in columns], dtype=np.float32)
        parts: dict[str, Any] = {"jobs": jobs.transpose(1, 2, 0), "present": is_left.view(np.int8)}
        return {key: part[self.index(lane)].copy() for key, part in parts.items()}

    def _draw(self, rng: np.random.Generator) -> Instance:
        """As Taillard (1993) does: machines in a random order, for 1 to 99 units of time each."""
        shape = self.starts.shape[1:]
        return Instance(rng.random(shape).argsort(1), rng.integers(1, _LONGEST + 1, shape))

    def _ahead(self, table: np.ndarray, n_operations: int) -> np.ndarray:
        """`[operation, lane, job]`: the entries of each job's next operations."""
        firsts = np.arange(0, table.size, table.shape[2]).reshape(self.n_done.shape) + self.n_done
        return table.take(firsts + np.arange(n_operations)[:, None, None])

    def _queue_ends(self, machines: np.ndarray, durations: np.ndarray) -> np.ndarray:
        """`[lane, machine]`: when it could have done all the jobs that go to it next."""
        free = self._machine_free
        slots = machines + free.shape[1] * self.lanes[:, None]
        queued = np.bincount(slots.ravel(), durations.ravel(), free.size).reshape(free.shape)
        return np.maximum(free, self._now) + queued

    def _look_ahead(self) -> None:
        """Find the next decision, and the bound: no job or machine can finish its work sooner."""
        machines, is_left = self._ahead(self.machines, 1)[0], self.n_done < self.n_machines
        self._ready = np.maximum(self._job_free, self._machine_free[self.lanes[:, None], machines])
        first = np.where(is_left, self._ready, _NEVER).argmin(1)
        self._now, machine = self._ready[self.lanes, first, None], machines[self.lanes, first, None]
        self.legal = is_left & (self._ready == self._now) & (machines == machine)
        self._machine_ends = np.maximum(self._machine_free, self._now) + self._machine_work
        ends = np.concatenate([self._ready + self._job_work, self._machine_ends], 1)
        self._bound = ends.max(1, keepdims=True)

    def _pick(self, rows: np.ndarray) -> np.ndarray:
        job, before = (self.lanes, rows), self._bound
        operation = *job, self.n_done[job]
        machine, duration = (self.lanes, self.machines[operation]), self.durations[operation]
        self.starts[operation] = self._ready[job]
        self._job_free[job] = self._machine_free[machine] = self._ready[job] + duration
        self._job_work[job] -= duration
        self._machine_work[machine] -= duration
        self.n_done[job] += 1
        self._look_ahead()
        return (before - self._bound - self._first_bound.astype(float) / self._n_steps)[:, 0]

    def _solution(self, lane: int) -> dict[str, Any]:
        return {"makespan": int(self._job_free[lane].max()), "starts": self.starts[lane].tolist()}
