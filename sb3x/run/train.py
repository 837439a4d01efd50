"""A training run, from its config to its result."""

import hashlib
import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from stable_baselines3.common.vec_env import VecEnv

from sb3x.config.run_config import RunConfig
from sb3x.errors import InputError, notify
from sb3x.files import sole_writer
from sb3x.run.agent import Agent
from sb3x.run.behaviour import behaviour
from sb3x.run.build import build_model, choose_threads
from sb3x.run.callbacks import EvaluationHook
from sb3x.run.checkpoint.learner import Course, random_state_kept
from sb3x.run.checkpoint.start import Start, find_start
from sb3x.run.env_source import EnvSource, blamed_on
from sb3x.run.evaluate import describe, n_eval_envs
from sb3x.run.folder import RunFolder, with_absolute_paths
from sb3x.run.learning import Learning
from sb3x.run.portfolio import compare_with_equal_weight, data_seen, held_out_kwargs, portfolio_of
from sb3x.run.report import write_report
from sb3x.run.resume import allowed_changes, asks_for_more


class TrainingRun:
    """Making one checks all input and then claims the folder. `train` does the work.

    :param resume: go on with the run that is in `run_dir`.
    :param with_test: False leaves a portfolio's test split unopened.
    :param recorded: the config that the folder shows, where that is not the one that is run.
    """

    def __init__(
        self,
        config: RunConfig,
        run_dir: Path | None = None,
        *,
        resume: bool = False,
        with_test: bool = True,
        recorded: RunConfig | None = None,
    ) -> None:
        self.config = config
        self._recorded = recorded
        self.start = Start(Course(config.n_timesteps))
        self.is_finished = False
        """Whether it had finished already, and `train` has nothing to do."""
        with ExitStack() as self._held:
            if resume:
                assert run_dir is not None
                self.folder = RunFolder(run_dir)
                self.folder.read_config()  # No lock goes into a folder that is not a run.
                self._held.enter_context(sole_writer(self.folder.path))
            elif run_dir is not None:
                RunFolder(run_dir).require_unused()
            self._build(with_test)
            stored, prices = recorded or with_absolute_paths(config), _prices_digest(self._venv)
            if resume:
                self._reopen(stored, prices)
            else:
                self.folder = RunFolder.create(run_dir, stored, prices)
                self._held.enter_context(sole_writer(self.folder.path))
            self._held = self._held.pop_all()

    def train(
        self, on_evaluation: EvaluationHook | None = None, progress_bar: bool = True
    ) -> dict[str, Any]:
        """Returns what `result.json` holds.

        On the main thread, Ctrl-C and SIGTERM write a checkpoint, and then raise
        `KeyboardInterrupt` or `SystemExit`.
        """
        with self._held:
            if self.is_finished:
                return self.folder.read_result()
            parts = self.config, self.folder, self.model, self._eval_env, self.start
            learning = Learning(*parts, self._fresh_env)
            result = self._result(learning.run(on_evaluation, progress_bar))
            write_report(self.folder, result)
            self.folder.write_result(result)  # Last, since it marks the run as finished.
        return result

    def close(self) -> None:
        """Let go of the envs and the folder, without training."""
        self._held.close()

    def _build(self, with_test: bool) -> None:
        config = self.config
        self._source = EnvSource(config.env, config.wrappers)
        make = self._source.make_for_training
        self._venv: Any = make(config.env_kwargs, config.n_envs, config.seed)
        self._held.callback(self._venv.close)
        choose_threads(self._venv)
        self.model = build_model(config, self._venv)
        on_validation = held_out_kwargs(self._source, self._venv, "validation")
        self._eval_env = self._open_env(on_validation, n_eval_envs(config))
        self._study_env = self._open_env(on_validation) if on_validation else None
        on_test = held_out_kwargs(self._source, self._venv, "test") if with_test else {}
        self._test_env = self._open_env(on_test) if on_test else None
        with blamed_on(config.env):
            self._eval_env.reset()
            self._eval_env.action_masks()
        _warn_of_overlap(self._venv, self._eval_env, self._test_env)

    def _fresh_env(self) -> VecEnv:
        """Like the first of the training envs, at its first reset."""
        venv = self._source.make(self.config.env_kwargs, 1, self.config.seed)
        venv.reset()
        return venv

    def _open_env(self, overrides: dict[str, Any], n_envs: int = 1) -> Any:
        venv = self._source.make({**self.config.env_kwargs, **overrides}, n_envs, self.config.seed)
        self._held.callback(venv.close)
        return venv

    def _reopen(self, config: RunConfig, prices: str | None) -> None:
        folder = self.folder
        before, prices_before = folder.read_config(), folder.read_prices_digest()
        changes = allowed_changes(before, config)
        if prices_before not in (None, prices):
            raise InputError(
                f"The price data ({config.env_kwargs.get('prices', 'the default')}, with any "
                f"features) have changed since {folder.path} began, so it cannot resume. Put the "
                "old data back, or start a new run."
            )
        self.is_finished = folder.result.exists() and not asks_for_more(before, config)
        if self.is_finished:
            notify(f"{folder.path} has finished already. To train it further, give a larger -n.")
            if changes:
                raise InputError(f"Nothing is left to train with the new {', '.join(changes)}.")
            return
        if prices and not prices_before:
            notify(
                f"{folder.path} has no record of its price data. Be sure that they are the same."
            )
        with random_state_kept(self.model):
            self.start = find_start(folder, config, self.model)
        try:
            folder.result.unlink(missing_ok=True)
            folder.report.unlink(missing_ok=True)
            if (config, prices) != (before, prices_before):
                folder.record_changes(self.start.steps, changes)
                folder.write_config(config, prices)
        except OSError as error:
            raise InputError(f"Cannot write to {folder.path}: {error.strerror}.") from error

    def _result(self, outcome: dict[str, Any]) -> dict[str, Any]:
        config = self._recorded or self.config
        result = {**describe(config, self._eval_env), "seed": config.seed, **outcome}
        training, validation = portfolio_of(self._venv), portfolio_of(self._eval_env)
        if training and validation:
            result["data"] = data_seen(training, validation)
        if changes := self.folder.read_changes():
            result["changes"] = changes
        if config.model_choice != "best":
            result["model_choice"] = config.model_choice
        if self._study_env is not None:
            agent = Agent.read(self.folder.best_model, config.algorithm, device="cpu")
            result["behaviour"] = behaviour(agent, self._study_env)
            if self._test_env is not None:
                result["test"] = compare_with_equal_weight(agent, self._test_env)
        envs = [self._venv, self._eval_env, self._study_env, self._test_env]
        result["illegal_actions"] = sum(env.illegal_actions for env in envs if env)
        return result


def _warn_of_overlap(training: VecEnv, *held_out: VecEnv | None) -> None:
    if (trained_on := portfolio_of(training)) is None:
        return
    for env in (portfolio_of(venv) for venv in held_out if venv):
        if env and env.rules.days.start < trained_on.rules.days.stop:
            notify(
                f"The run trains on the {trained_on.split} split, so its result on the "
                f"{env.split} split is not out of sample."
            )


def _prices_digest(venv: VecEnv) -> str | None:
    """Of the data as they were read, so that saving the same prices again changes nothing."""
    if (portfolio := portfolio_of(venv)) is None:
        return None
    market = portfolio.market
    dates = [date.isoformat() for date in market.dates]
    digest = hashlib.sha256(json.dumps([market.assets, market.feature_names, dates]).encode())
    digest.update(market.has_price.tobytes())
    digest.update(market.closes[market.has_price].tobytes())
    if market.feature_names:  # The others follow from the prices.
        digest.update(market.features.tobytes())
    return digest.hexdigest()[:32]
