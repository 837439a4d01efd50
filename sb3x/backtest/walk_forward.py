"""Walk-forward retraining: each stretch of a back-test gets a model that saw only earlier days."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sb3x.backtest.simulation import Simulation
from sb3x.config.run_config import RunConfig
from sb3x.envs.portfolio.formatting import format_date
from sb3x.errors import InputError, announce
from sb3x.run.agent import Agent
from sb3x.run.folder import ModelChoice, numbered
from sb3x.run.train import TrainingRun


@dataclass
class WalkForwardAgent:
    """Agents that take turns with one portfolio. Each inherits the holdings, but no memory."""

    agents: list[Agent]
    first_days: list[int]
    today: Callable[[], int]
    _turn: int = 0

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        turn = bisect_right(self.first_days, self.today()) - 1
        if turn != self._turn:
            self._turn, state, episode_start = turn, None, np.ones(1, dtype=bool)
        agent = self.agents[turn]
        return agent.predict(observation, state, episode_start, deterministic, action_masks)


def retrain(
    simulation: Simulation,
    config: RunConfig,
    n_folds: int,
    model: ModelChoice,
    folder: Path,
) -> tuple[WalkForwardAgent, list[dict[str, Any]]]:
    """Train a run for each stretch. Returns their agents, and each one's dates and folder."""
    if not 1 <= n_folds <= len(simulation.days) // 2:
        raise InputError(
            f"--walk-forward must be from 1 to {len(simulation.days) // 2} for these "
            f"{len(simulation.days)} rows, not {n_folds}."
        )
    if simulation.split in ("train", "all") or simulation.days.start == 0:
        raise InputError(
            "--walk-forward trains on the rows before the back-test's first day, "
            f"{format_date(simulation.market.dates[simulation.days.start])}, and there are none. "
            "Give prices that start earlier, or a later day: --env-kwargs test_start=DATE."
        )
    stretches = np.array_split(simulation.days, n_folds)
    home = numbered(folder, "walk-forward-")  # Earlier models took long to train.
    agents, folds = [], []
    for number, days in enumerate(stretches, start=1):
        start, end = (format_date(simulation.market.dates[day]) for day in days[[0, -1]])
        dates = {"validation_start": None, "test_start": start, "end_date": end}
        env_kwargs = {**config.env_kwargs, **simulation.env_kwargs, "split": "train", **dates}
        run = TrainingRun(config.model_copy(update={"env_kwargs": env_kwargs}), home / str(number))
        announce(f"Model {number} of {n_folds} is for {start} to {end}")
        run.train()
        agent = Agent.read(run.folder.model(model), config.algorithm, device="cpu")
        agents.append(agent.for_vec_env(simulation.venv))
        folds.append({"start": start, "end": end, "run": str(run.folder.path)})
    return WalkForwardAgent(
        agents, [days[0] for days in stretches], lambda: simulation.engine.day.item()
    ), folds
