"""A training run, from its config to its result."""

import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import configure
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from sb3x.config.run_config import RunConfig
from sb3x.envs.user_code import pinned
from sb3x.errors import notify
from sb3x.run.agent import Agent
from sb3x.run.build import build_model, choose_threads
from sb3x.run.callbacks import Checkpoints, KeepBest, Logs, ProgressBar, StopAtReturn
from sb3x.run.env_source import EnvSource, blamed_on
from sb3x.run.evaluate import describe, n_eval_envs, score
from sb3x.run.folder import RunFolder
from sb3x.run.portfolio import compare_with_equal_weight, data_seen, held_out_kwargs, portfolio_of
from sb3x.run.report import write_report

_DEFAULT_EVALUATIONS = 20
_REPLAY_LOG_ROWS = 200
_LEAST_EVAL_GAP = 10_000  # Or a short run would spend most of its time on evaluations.


class TrainingRun:
    """Making one checks all input and then claims the folder. `train` does the work."""

    def __init__(self, config: RunConfig, run_dir: Path | None = None) -> None:
        if run_dir is not None:
            RunFolder(run_dir).require_unused()
        self.config = config
        self._source = EnvSource(config.env, config.wrappers)
        with ExitStack() as self._envs:
            self._venv: Any = self._open_env({}, config.n_envs)
            choose_threads(self._venv)
            self.model = build_model(config, self._venv)
            on_validation = held_out_kwargs(self._source, self._venv, "validation")
            self._eval_env = self._open_env(on_validation, n_eval_envs(config))
            on_test = held_out_kwargs(self._source, self._venv, "test")
            self._test_env = self._open_env(on_test) if on_test else None
            self._check_envs()
            self.folder = RunFolder.create(run_dir, _with_absolute_paths(config))
            self._envs = self._envs.pop_all()

    def train(self) -> dict[str, Any]:
        """Returns what `result.json` holds."""
        config, folder = self.config, self.folder
        with self._envs:
            start = time.perf_counter()
            best = self._learn()
            result = {
                **describe(config, self._eval_env),
                "seed": config.seed,
                "timesteps": self.model.num_timesteps,
                "train_seconds": round(time.perf_counter() - start, 2),
                **best,
            }
            training, validation = portfolio_of(self._venv), portfolio_of(self._eval_env)
            if training and validation:
                result["data"] = data_seen(training, validation)
            if self._test_env is not None:
                agent = Agent.read(folder.best_model, config.algorithm, device="cpu")
                result["test"] = compare_with_equal_weight(agent, self._test_env)
            envs = [self._venv, self._eval_env, self._test_env]
            result["illegal_actions"] = sum(env.illegal_actions for env in envs if env)
        folder.write_result(result)
        write_report(folder, result)
        return result

    def _learn(self) -> dict[str, Any]:
        """Train and save. Returns the best evaluation."""
        config, folder = self.config, self.folder
        keep_best = KeepBest(
            config.eval_every or max(config.n_timesteps // _DEFAULT_EVALUATIONS, _LEAST_EVAL_GAP),
            lambda agent: score(agent, self._eval_env, config),
            folder,
        )
        callbacks: list[BaseCallback] = [keep_best]
        if config.checkpoint_every:
            callbacks.append(Checkpoints(config.checkpoint_every, folder))
        if config.stop_at_return is not None:
            callbacks.append(StopAtReturn(config.stop_at_return))
        options: dict[str, Any] = {}
        if isinstance(self.model, OffPolicyAlgorithm):
            # These log every few episodes, which on short ones would take most of the time.
            options["log_interval"] = None
            callbacks.insert(0, Logs(max(config.n_timesteps // _REPLAY_LOG_ROWS, 1)))
        logger = configure(str(folder.path), ["csv", "tensorboard"])
        self.model.set_logger(logger)
        with closing(logger), closing(ProgressBar(config.n_timesteps)) as progress_bar:
            try:
                self.model.learn(config.n_timesteps, [*callbacks, progress_bar], **options)
            finally:  # After Ctrl-C or a failure too, so that the training is not lost.
                Agent.in_training(self.model).save(folder.last_model)
        return keep_best.best

    def _open_env(self, overrides: dict[str, Any], n_envs: int = 1) -> Any:
        venv = self._source.make({**self.config.env_kwargs, **overrides}, n_envs, self.config.seed)
        self._envs.callback(venv.close)
        return venv

    def _check_envs(self) -> None:
        with blamed_on(self.config.env):
            self._eval_env.reset()
            self._eval_env.action_masks()
        _warn_of_overlap(self._venv, self._eval_env, self._test_env)


def _warn_of_overlap(training: VecEnv, *held_out: VecEnv | None) -> None:
    if (trained_on := portfolio_of(training)) is None:
        return
    for env in (portfolio_of(venv) for venv in held_out if venv):
        if env and env.rules.days.start < trained_on.rules.days.stop:
            notify(
                f"The run trains on the {trained_on.split} split, so its result on the "
                f"{env.split} split is not out of sample."
            )


def _with_absolute_paths(config: RunConfig) -> RunConfig:
    """So that the run can be evaluated from any working directory."""
    env_kwargs = dict(config.env_kwargs)
    for name in ("prices", "features", "scenario"):
        path = env_kwargs.get(name)
        if name == "scenario" and not str(path).lower().endswith(".cfg"):
            continue  # A name, which a folder here may share by chance.
        if isinstance(path, str) and Path(path).expanduser().exists():
            env_kwargs[name] = str(Path(path).expanduser().resolve())
    if isinstance(scorer := env_kwargs.get("scorer"), str):
        env_kwargs["scorer"] = pinned(scorer)
    return config.model_copy(update={"env": pinned(config.env), "env_kwargs": env_kwargs})
