"""What a run does between updates: log, evaluate, keep the best, and show progress."""

import math
import sys
from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from tqdm import tqdm

from sb3x.algorithms.finite import require_finite_weights
from sb3x.algorithms.significance import Rewards
from sb3x.games.scores import is_ahead, logged
from sb3x.run.agent import Agent
from sb3x.run.evaluate import merit
from sb3x.run.folder import RunFolder
from sb3x.state.named import Stateful, state_keys

EvaluationHook = Callable[[int, dict[str, Any]], bool | None]
"""Gets the steps so far and an evaluation's result. True ends the training."""


class TrainingOver(Exception):
    """Ends training between updates, where a callback has no other way to."""


class Periodic(BaseCallback, Stateful):
    """Acts after the first update that completes each multiple of `every` steps."""

    _STATE = state_keys(acted_at="_acted_at")

    def __init__(self, every: int, start: int) -> None:
        super().__init__()
        self._every = every
        self._acted_at = start

    @abstractmethod
    def _act(self) -> None: ...

    def _is_due(self) -> bool:
        return self.model.num_timesteps // self._every > self._acted_at // self._every

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        if self._is_due():
            self._acted_at = self.model.num_timesteps
            self._act()

    def _on_training_end(self) -> None:
        self._on_rollout_start()


class Logs(Periodic):
    def _act(self) -> None:
        self.model.dump_logs()


class KeepBest(Periodic):
    """Scores the model now and then, and at the end, and saves it when it is the best so far.

    With `prefers_last`, the last model replaces the best unless that one is clearly better.
    """

    scores_first = False
    """Whether the model is scored before its first update too."""

    def __init__(
        self,
        every: int,
        start: int,
        score: Callable[[Agent, Rewards], dict[str, Any]],
        folder: RunFolder,
        is_enough: EvaluationHook,
        prefers_last: bool = False,
    ) -> None:
        super().__init__(every, start)
        self._score = score
        self._folder = folder
        self._is_enough = is_enough
        self._prefers_last = prefers_last
        self.best: dict[str, Any] = {}
        self._best_rewards = Rewards()

    def recall(self, agent: Agent) -> None:
        """Take the best model from before a stop, which may be later than the checkpoint."""
        self._best_rewards = rewards = Rewards()
        self.best = {**self._score(agent, rewards), "best_timesteps": agent.model.num_timesteps}

    def _act(self, is_preferred: bool = False) -> None:
        require_finite_weights(self.model)
        agent, steps = Agent.in_training(self.model), self.model.num_timesteps
        result = self._score(agent, rewards := Rewards())
        if not math.isfinite(result["mean_return"]):
            raise FloatingPointError(
                f"The env gave NaN or an infinity as a reward, in the evaluation at {steps} steps."
            )
        if not self.best or self._is_best(result, rewards, is_preferred):
            agent.save(self._folder.best_model)
            self.best, self._best_rewards = {**result, "best_timesteps": steps}, rewards
        self._log(result, steps)
        if self._is_enough(steps, result):
            raise TrainingOver

    def _is_best(self, result: dict[str, Any], rewards: Rewards, is_preferred: bool) -> bool:
        """A tie goes to the model that has trained for longer."""
        if "opponents" in result:
            return not is_ahead(self.best, result, clearly=is_preferred)
        is_best = merit(result) >= merit(self.best)
        return is_best or (is_preferred and not self._best_rewards.clearly_beat(rewards))

    def _log(self, result: dict[str, Any], steps: int) -> None:
        self.logger.record("eval/mean_reward", result["mean_return"])
        self.logger.record("eval/mean_ep_length", result["mean_length"])
        if "win_rate" in result:
            self.logger.record("eval/win_rate", result["win_rate"])
        for name, mean_return in result.get("group_returns", {}).items():
            self.logger.record(f"eval/return_{name}", mean_return)
        for name, value in logged(result).items():
            self.logger.record(name, value, exclude="stdout")
        self.logger.record("time/total_timesteps", steps, exclude="tensorboard")
        self.logger.dump(steps)

    def _on_training_start(self) -> None:
        if self.scores_first:
            self._act()

    def _on_training_end(self) -> None:
        if self.model.num_timesteps > self._acted_at or not self.best:
            self._acted_at = self.model.num_timesteps
            self._act(is_preferred=self._prefers_last)


class StopAtReturn(BaseCallback, Stateful):
    """Ends training once the last ten training episodes average more than `threshold`."""

    _STATE = state_keys(returns="_returns")

    def __init__(self, threshold: float) -> None:
        super().__init__()
        self._threshold = threshold
        self._returns: deque[float] = deque(maxlen=10)

    def _on_step(self) -> bool:
        ended = [info["episode"]["r"] for info in self.locals.get("infos", ()) if "episode" in info]
        self._returns.extend(ended)
        if not ended or len(self._returns) != self._returns.maxlen:
            return True
        return sum(self._returns) / len(self._returns) <= self._threshold


class ProgressBar(BaseCallback):
    def __init__(self, total_steps: int, start: int) -> None:
        super().__init__()
        self._total_steps = total_steps
        # A log file gets a line now and then, and not ten a second.
        interval = 0.1 if sys.stderr.isatty() or "ipykernel" in sys.modules else 10.0
        self._bar = tqdm(
            total=total_steps,
            initial=min(start, total_steps),
            unit=" steps",
            unit_scale=True,
            mininterval=interval,
            maxinterval=math.inf,
            miniters=1,
            dynamic_ncols=True,
        )

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        if episodes := self.model.ep_info_buffer:
            mean_return = sum(episode["r"] for episode in episodes) / len(episodes)
            self._bar.set_postfix_str(f"return {mean_return:.4g}", refresh=False)
        self._bar.update(min(self.model.num_timesteps, self._total_steps) - self._bar.n)

    def close(self) -> None:
        self._bar.close()
