"""A training run, from its config to its result."""

import shlex
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from stable_baselines3.common.vec_env import VecEnv

from sb3x import objects
from sb3x.algorithms.imitation import require_teachable
from sb3x.algorithms.rules import RuleAgent
from sb3x.config.resume import allowed_changes, asks_for_more
from sb3x.config.run_config import RunConfig
from sb3x.envs.task import HeldOut
from sb3x.errors import InputError, KeptNote, announce, notify
from sb3x.files import sole_writer
from sb3x.games.scores import seat_opponents
from sb3x.run import summary
from sb3x.run.agent import Agent
from sb3x.run.build import build_model, threads_for
from sb3x.run.callbacks import EvaluationHook
from sb3x.run.checkpoint.learner import Progress, random_state_kept
from sb3x.run.checkpoint.start import Start, find_start, take_from_another_run
from sb3x.run.env_source import EnvSource, task_of
from sb3x.run.evaluate import describe, n_eval_envs, score, score_baseline
from sb3x.run.extensions import require_found
from sb3x.run.folder import RunFolder
from sb3x.run.learning import Learning
from sb3x.run.report import write_report
from sb3x.user_code import blamed_on


class TrainingRun:
    """Making one checks all input and then claims the folder. `train` does the work.

    :param resume: go on with the run that is in `run_dir`.
    :param with_test: False leaves the env's test split unopened.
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
        self.start = Start(Progress(config.n_timesteps))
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
            stored, digest = recorded or config.with_absolute_paths(), self.task.digest()
            if resume:
                self._reopen(stored, digest)
            if config.init_from and not (self.start.steps or self.is_finished):
                take_from_another_run(config.init_from, self.model)
            if not resume:
                require_teachable(self.model, self._eval_env, config.imitate, config.rule)
                self.folder = RunFolder.create(run_dir, stored, digest)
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
            if progress_bar:
                start = f", from step {self.start.steps}" if self.start.steps else ""
                title = summary.title(self.config.model_dump())
                announce(f"Training {title} into {self.folder.path}{start}")
            parts = self.config, self.folder, self.model, self._eval_env, self.start
            try:
                outcome = Learning(*parts, self._fresh_env).run(on_evaluation, progress_bar)
                result = self._result(outcome)
                write_report(self.folder, result, self.config.clip)
                self.folder.write_result(result)  # Last, since it marks the run as finished.
            except BaseException as error:
                error.add_note(self._kept())
                raise
        return result

    def close(self) -> None:
        """Let go of the envs and the folder, without training."""
        self._held.close()

    def _build(self, with_test: bool) -> None:
        config = self.config
        _report_unstored(config)
        require_found(config)
        self.source = EnvSource(config.env, config.wrappers)
        venv = self.source.make_for_training(config.env_kwargs, config.n_envs, config.seed)
        self._envs: list[Any] = [venv]
        self._by_rules = 0
        self._held.callback(venv.close)
        self._held.enter_context(threads_for(venv))
        self.model, self.task = build_model(config, venv), task_of(venv)
        splits = ("validation", "test") if with_test else ("validation",)
        self._splits = {split: self.source.arguments_for(self.task, split) for split in splits}
        self._eval_env = self._open_env(self._splits["validation"], n_eval_envs(config))
        if self._splits.get("test"):
            self._test_env = self._open_env(self._splits["test"])
        with blamed_on(config.env):
            self._eval_env.reset()
            self._eval_env.action_masks()
            seat_opponents(config, venv, self._eval_env)
        for split, task in zip(splits, map(task_of, self._envs[1:]), strict=False):
            if self.task.overlaps(task) or (
                self.task.splits.get(split) and not self._splits[split]
            ):
                notify(
                    f"The run trains on the {self.task.split or 'default'} split, so its result "
                    f"on the {task.split or 'same'} split is not out of sample."
                )

    def _fresh_env(self) -> VecEnv:
        """Like the first of the training envs, at its first reset."""
        venv = self.source.make(self.config.env_kwargs, 1, self.config.seed)
        venv.reset()
        return venv

    def _open_env(self, overrides: dict[str, Any], n_envs: int = 1) -> Any:
        venv = self.source.make({**self.config.env_kwargs, **overrides}, n_envs, self.config.seed)
        self._held.callback(venv.close)
        self._envs.append(venv)
        return venv

    def _reopen(self, config: RunConfig, digest: str | None) -> None:
        folder = self.folder
        before, digest_before = folder.read_config(), folder.read_digest()
        changes = allowed_changes(before, config)
        if digest_before not in (None, digest):
            raise InputError(
                f"The data of {config.env} have changed since {folder.path} began, so it cannot "
                "resume. Put the old data back, or start a new run with --init-from."
            )
        self.is_finished = folder.result.exists() and not asks_for_more(before, config)
        if self.is_finished:
            notify(f"{folder.path} has finished already. To train it further, give a larger -n.")
            if changes:
                raise InputError(f"Nothing is left to train with the new {', '.join(changes)}.")
            return
        if digest and not digest_before:
            notify(f"{folder.path} has no record of its data. Be sure that they are the same.")
        with random_state_kept(self.model):
            self.start = find_start(folder, config, self.model)
        try:
            folder.result.unlink(missing_ok=True)
            folder.report.unlink(missing_ok=True)
            if (config, digest) != (before, digest_before):
                folder.record_changes(self.start.steps, changes)
                folder.write_config(config, digest)
        except OSError as error:
            raise InputError(f"Cannot write to {folder.path}: {error.strerror}.") from error

    def _result(self, outcome: dict[str, Any]) -> dict[str, Any]:
        config = self._recorded or self.config
        split = "validation" if self._splits["validation"] else None
        result = {**describe(config, self._eval_env, split), **outcome}
        if changes := self.folder.read_changes():
            result["changes"] = changes
        if config.model_choice != "best":
            result["model_choice"] = config.model_choice
        if self.task.splits:
            best = Agent.read(self.folder.best_model, self.config.algorithm, device="cpu")
            result |= self.task.assess(partial(self._held_out, best), best.model.policy)
        result["illegal_actions"] = sum(env.illegal_actions for env in self._envs) - self._by_rules
        return result | score_baseline(self._eval_env, self.config)

    def _held_out(self, agent: Agent, split: str) -> HeldOut | None:
        if not self._splits.get(split):
            return None
        venv = self._test_env if split == "test" else self._open_env(self._splits[split])

        def play(rule: Any = None, seen: Any = None, episodes: int | None = None) -> dict[str, Any]:
            config = self.config.with_values(eval_episodes=episodes)
            note = None if seen is None else lambda step: seen.append(step["observations"])
            scores = score(RuleAgent(rule, venv) if rule else agent, venv, config, note)
            self._by_rules += scores["illegal_actions"] if rule else 0
            return scores

        return HeldOut(task_of(venv), play)

    def _kept(self) -> KeptNote:
        folder = self.folder
        if folder.last_model.exists():
            what = f"What was trained is in {folder.path}. To go on"
        elif any(folder.checkpoints.glob("*/model.zip")):
            what = "Only its earlier checkpoints are kept. To go on from the last"
        else:
            what = "No model was saved to go on from. To start again"
        return KeptNote(f"{what}: sb3x train --resume {shlex.quote(str(folder.path))}")


def _report_unstored(config: RunConfig) -> None:
    in_model = str(config.model_dump(include={"policy", "hyperparams"}))
    for reference, reason in objects.failures_in(config.to_yaml()).items():
        cause = f"{objects.plain_name(reference)} cannot be pickled ({reason})"
        if reference in in_model:
            raise InputError(f"{cause}, so the model could not be saved.")
        notify(
            f"{cause}, so the run folder will not hold it. In this process the run has it. In "
            "another, give it again to evaluate, export or resume."
        )
