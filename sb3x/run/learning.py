"""One stretch of training: from a run's start or a checkpoint, to its end or a stop."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.base import MaskedAlgorithm
from sb3x.algorithms.finite import FiniteVecEnv, is_finite, require_finite_weights
from sb3x.algorithms.imitation import imitate
from sb3x.config.run_config import RunConfig
from sb3x.errors import InputError, notify
from sb3x.games.scores import league_of
from sb3x.multiagent.base import TeamAlgorithm
from sb3x.run.agent import Agent
from sb3x.run.callbacks import (
    EvaluationHook,
    KeepBest,
    Logs,
    ProgressBar,
    StopAtReturn,
    TrainingOver,
)
from sb3x.run.checkpoint.callback import Checkpoints, attempt
from sb3x.run.checkpoint.learner import random_state_kept
from sb3x.run.checkpoint.origin import Origin
from sb3x.run.checkpoint.start import Start
from sb3x.run.checkpoint.store import write_checkpoint
from sb3x.run.evaluate import merit, score
from sb3x.run.extensions import UserCallbacks, log_writers
from sb3x.run.folder import RunFolder
from sb3x.run.logs import RunLogger
from sb3x.run.signals import StopRequest
from sb3x.state.attributes import ChangedAttributes
from sb3x.state.named import Part, state_keys

_DEFAULT_EVALUATIONS = 20
_REPLAY_LOG_ROWS = 200
_LEAST_EVAL_GAP = 10_000  # Or a short run would spend most of its time on evaluations.


class Learning:
    def __init__(
        self,
        config: RunConfig,
        folder: RunFolder,
        model: BaseAlgorithm,
        eval_env: Any,
        start: Start,
        fresh_env: Callable[[], VecEnv],
    ) -> None:
        self._fresh_env = fresh_env
        self._config, self._folder, self._start = config, folder, start
        self._model, self._eval_env = model, eval_env
        self._has_begun = False
        self._origin: Any = None

    def run(self, on_evaluation: EvaluationHook | None, progress_bar: bool) -> dict[str, Any]:
        """Train and save. Returns the steps, the seconds and the best evaluation."""
        config, model, start = self._config, self._model, self._start
        imitating = self._imitate()
        with ExitStack() as stack:
            stop = stack.enter_context(StopRequest())
            writers = log_writers(config, self._folder, start.steps)
            self._logger = RunLogger(self._folder, start.steps, start.facts.get("logs"), writers)
            model.set_logger(stack.enter_context(closing(self._logger)))
            self._earlier_seconds = start.facts.get("seconds", self._logger.earlier_seconds)
            self._earlier_seconds += imitating
            self._began_at = time.perf_counter() - self._earlier_seconds
            keep_best = self._keep_best(on_evaluation)
            keep_best.scores_first = imitating > 0
            self._callbacks = self._callbacks_around(keep_best)
            callbacks = [
                Checkpoints(config.checkpoint_every, start.steps, self._save, self._restore, stop),
                *self._callbacks.values(),
            ]
            if progress_bar:
                bar = ProgressBar(config.n_timesteps, start.steps)
                callbacks.append(stack.enter_context(closing(bar)))
            try:
                self._learn(callbacks)
            except BaseException as error:
                self._rescue(error)
                raise
            self._report_idleness()
            Agent.in_training(model).save(self._folder.last_model)
            seconds = round(time.perf_counter() - self._began_at, 2)
            attempt(partial(self._save, is_over=True))
        return {"timesteps": model.num_timesteps, "train_seconds": seconds, **keep_best.best}

    def _imitate(self) -> float:
        """Returns the seconds that it took. A run that resumes has done it already."""
        config, began_at = self._config, time.perf_counter()
        if not config.imitate or self._start.state or self._start.saved:
            return 0.0
        venv: Any = self._model.env
        venv.reset()
        self._origin = Origin(venv, self._fresh_env)  # It needs the first reset, which this is.
        sizes: Any = {"n_timesteps": config.imitate_steps, "n_updates": config.imitate_updates}
        imitate(self._model, config.imitate, **{name: n for name, n in sizes.items() if n})
        return time.perf_counter() - began_at

    def _learn(self, callbacks: list[BaseCallback]) -> None:
        model, start = self._model, self._start
        if not isinstance(model, MaskedAlgorithm):
            model.env = FiniteVecEnv(model)
        start.progress.apply_to(model)
        options: dict[str, Any] = {"log_interval": None} if "logs" in self._callbacks else {}
        # As for a new run, whose counters `_restore` then moves on.
        with suppress(TrainingOver):
            model.learn(start.steps if start.is_over else start.progress.end, callbacks, **options)

    def _report_idleness(self) -> None:
        model = self._model
        for learner in getattr(model, "learners", {"": model}).values():
            warm_up = getattr(learner, "learning_starts", None)
            if warm_up is not None and not learner._n_updates:
                notify(
                    f"The run made no update in its {model.num_timesteps:,} steps, so the model is "
                    f"untrained. Raise -n, or lower learning_starts={warm_up} or train_freq."
                )

    def _keep_best(self, on_evaluation: EvaluationHook | None) -> KeepBest:
        config, folder = self._config, self._folder

        def is_enough(steps: int, result: dict[str, Any]) -> bool:
            is_told_to_stop = on_evaluation is not None and on_evaluation(steps, result)
            goal = config.stop_at_eval_return
            return is_told_to_stop or (goal is not None and merit(result) >= goal)

        keep_best = KeepBest(
            config.eval_every or max(config.n_timesteps // _DEFAULT_EVALUATIONS, _LEAST_EVAL_GAP),
            self._start.steps,
            lambda agent, rewards: score(agent, self._eval_env, config, rewards),
            folder,
            is_enough,
            prefers_last=config.model_choice == "late",
        )
        if folder.best_model.exists():
            with random_state_kept(self._model):
                try:
                    best = Agent.read(folder.best_model, config.algorithm, device="cpu")
                except InputError as error:
                    notify(f"{error} The next evaluation replaces it.")
                else:
                    keep_best.recall(best)
        return keep_best

    def _callbacks_around(self, keep_best: KeepBest) -> dict[str, BaseCallback]:
        """By their names in a checkpoint."""
        config, model = self._config, self._model
        callbacks: dict[str, BaseCallback] = {**league_of(config, model.env)}
        if isinstance(model, OffPolicyAlgorithm | TeamAlgorithm):
            # These log every few episodes, which on short ones would take most of the time.
            every = max(config.n_timesteps // _REPLAY_LOG_ROWS, 1)
            callbacks["logs"] = Logs(every, self._start.steps)
        callbacks["evaluations"] = keep_best
        if config.stop_at_return is not None:
            callbacks["stop_at_return"] = StopAtReturn(config.stop_at_return)
        if config.callbacks:
            callbacks["user"] = UserCallbacks(config, self._folder)
        return callbacks

    def _running_objects(self) -> dict[str, Any]:
        assert self._model.env is not None
        envs = self._model.env.unwrapped, self._eval_env
        audits = [Part(env, state_keys("illegal_actions")) for env in envs]
        return {**self._callbacks, "logger": self._logger, "audits": audits, "own": self._own}

    def _save(self, is_over: bool = False) -> None:
        if not (keep := self._config.keep_checkpoints):
            return
        require_finite_weights(self._model)
        facts = {
            "is_over": is_over,
            "seconds": time.perf_counter() - self._began_at,
            "progress": asdict(self._start.progress),
            "logs": self._logger.extent(),
        }
        agent = Agent.in_training(self._model)
        write_checkpoint(self._folder, agent, self._running_objects(), self._origin, facts, keep)

    def _restore(self) -> None:
        assert self._model.env is not None
        self._own = ChangedAttributes(self._model)
        self._origin = self._origin or Origin(self._model.env, self._fresh_env)
        # A stored callback that this stretch lacks is read into a bare object, and dropped.
        self._start.restore(self._model, self._running_objects(), self._origin)
        self._model.start_time -= int(self._earlier_seconds * 1e9)
        self._has_begun = True

    def _rescue(self, error: BaseException) -> None:
        """After a stop or a failure, save what was trained, unless it is spoilt."""
        if not self._has_begun or self._model.num_timesteps <= self._start.steps:
            return
        try:
            require_finite_weights(self._model)
        except FloatingPointError as cause:
            if isinstance(error, ValueError | RuntimeError):  # Torch's complaint at what followed.
                raise cause from error
            return
        agent = Agent.in_training(self._model)
        if agent.scaler is None or is_finite(agent.scaler.deviations):
            with suppress(OSError):  # A full disk is the error that is on its way already.
                agent.save(self._folder.last_model)
