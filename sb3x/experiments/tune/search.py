"""What a search is: a base config, a space, and the jobs of a trial."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sb3x.config.run_config import RunConfig
from sb3x.errors import InputError, announce
from sb3x.experiments import settings
from sb3x.experiments.jobs.inputs import digest
from sb3x.experiments.jobs.job import Job
from sb3x.experiments.jobs.plan import Request, about, check_jobs
from sb3x.experiments.jobs.store import working_in
from sb3x.experiments.tune.space import default_space, read_space
from sb3x.extras import require

if TYPE_CHECKING:
    from sb3x.run.train import TrainingRun

_EVALUATIONS = 10


class Search:
    def __init__(
        self, request: Request, names: Mapping[str, str], given: Mapping[str, Any]
    ) -> None:
        """`given` is the user's own space, if there is one."""
        settings.require_free(given, request.flags, "--search")
        self.base = request.resolve(names, {})
        self.seeds = list(dict.fromkeys(request.seeds)) or [self.base.seed]
        self.eval_every = self.base.eval_every or max(self.base.n_timesteps // _EVALUATIONS, 1)
        # The files are not read again, so they may be edited while the search goes on.
        flags = {**self.base.model_dump(), "preset": False}
        self._request = replace(request, config_files=(), flags=flags, seeds=self.seeds)
        self.is_default = not given
        self.space = read_space(given, self.config) or {
            name: values
            for name, values in default_space(self.base).items()
            if name not in request.flags.get("hyperparams", {})
        }
        if not self.space:
            raise InputError(f"{self.base.algo} has nothing left to tune. Give --search.")
        self._examples = self.jobs({})
        for name, values in self.space.items() if given else ():
            for value in values.examples:
                with about(f"--search {name}"):
                    self._examples.append(self.jobs({name: value})[0])

    def run(self, n_trials: int, folder: Path) -> dict[str, Any]:
        """Until the study in `folder` has that many. Returns what `tune --json` prints."""
        require("sb3x tune", "optuna", "distributed")
        from sb3x.experiments.tune.study import Study

        with working_in(folder):
            # The base config, and each of the user's choices and ends of ranges.
            check_jobs(self._examples, self._request.scheduler is None, _require_fair_score)
            study = Study(self, folder)
            if (left := n_trials - study.count()) > 0:
                with self._request.cluster(left) as cluster:
                    announce(f"Trials: {left} to run, and {study.count()} ended, in {folder}.")
                    study.run(n_trials, cluster)
            study.write_best()
            return study.summary()

    def config(self, values: Mapping[str, Any]) -> RunConfig:
        """A competing group that has the run's algorithm takes the hyperparameters too."""
        own = {k: v for k, v in values.items() if k.partition(".")[0] in self.base.hyperparams}

        def tuned(group: dict[str, Any]) -> dict[str, Any]:
            return settings.laid_over(group, own) if group["algo"] == self.base.algo else group

        groups = self._request.flags["groups"]
        if isinstance(groups, dict):
            groups = {name: tuned(group) for name, group in groups.items()}
        elif isinstance(groups, list):
            groups = [tuned(group) for group in groups]
        return self._request.resolve({"groups": groups}, values)

    def jobs(self, values: Mapping[str, Any]) -> list[Job]:
        config = self.config(values).model_copy(update={"eval_every": self.eval_every})
        return self._request.jobs(config, values, with_test=False)

    def identity(self) -> dict[str, str]:
        """What must stay the same for a study to go on."""
        inputs = {path for job in self._examples for path in job.inputs}
        facts = {
            **settings.that_matter(self.base),
            "seed": self.seeds,
            **{f"--search {name}": str(values) for name, values in self.space.items()},
        }
        files = {str(path): str(digest(path)) for path in sorted(inputs)}
        return {name: settings.spell(value) for name, value in facts.items()} | files


def name_of(values: Mapping[str, Any]) -> str:
    short = {key: float(f"{v:.3g}") if isinstance(v, float) else v for key, v in values.items()}
    return settings.describe(short) or "the config as given"


def _require_fair_score(run: "TrainingRun") -> None:
    config, task = run.config, run.task
    learning: list[str] = getattr(run.model, "learning_groups", [])
    if len(learning) > 1:
        raise InputError(
            f"The groups {' and '.join(learning)} compete, and a return against an opponent that "
            f"learns too is no score. Tune one, with --groups {learning[0]}={config.algo} "
            f"{' '.join(f'{name}=random' for name in learning[1:])}."
        )
    groups = config.groups.values() if isinstance(config.groups, dict) else config.groups
    learners = {group.algo for group in groups if not isinstance(group, str)} - {"random"}
    if learners - {config.algo}:
        raise InputError(f"The group that learns uses {min(learners)}. Give that as --algo.")
    if not task.splits:
        return
    if task.split not in ("train", None):
        raise InputError(
            f"A search trains on the train split, and not on {task.split}, so that it "
            "scores on data that it has not trained on and never sees the test split."
        )
    if not run.source.arguments_for(task, "validation"):
        raise InputError("The env takes no split argument, so it has no validation split.")
