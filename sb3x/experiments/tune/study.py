"""A search's Optuna study on disk, and the trials that fill it.

Only the caller opens the study. Workers send it their evaluations, and it stops those that lag.
"""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
from optuna.trial import FrozenTrial, Trial, TrialState
from sqlalchemy import URL

from sb3x.errors import InputError, announce
from sb3x.experiments.jobs.cluster import Cluster
from sb3x.experiments.jobs.job import Ended, Evaluated, Job
from sb3x.experiments.jobs.store import Store
from sb3x.experiments.tune.search import Search, name_of
from sb3x.run.evaluate import merit

_NAME = "sb3x"
_STATES = {TrialState.COMPLETE: "scored", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}
_TRIALS_BEFORE_PRUNING = 5
_SHARE_BEFORE_PRUNING = 0.3


@dataclass
class _Running:
    trial: Trial
    jobs: list[Job]
    """One for each seed. They run in turn, and only the first can be pruned."""
    scores: list[float] = field(default_factory=list)
    last_step: int = 0

    @property
    def job(self) -> Job:
        return self.jobs[len(self.scores)]


class Study:
    def __init__(self, search: Search, path: Path) -> None:
        self._search = search
        self._store = Store(path / "trials")
        self._running: dict[Job, _Running] = {}
        self.best_config = path / "best.yaml"
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = _open(search, path / "study.db")

    def count(self) -> int:
        """The trials that have ended, but for those that were interrupted."""
        return len(self._ended())

    def run(self, n_trials: int, cluster: Cluster) -> None:
        """Until the study has `n_trials`."""
        left = n_trials - self.count()
        while left > 0 or cluster.is_busy():
            while left > 0 and cluster.has_room():
                self._begin(cluster)
                left -= 1
            for job, news in cluster.listen():
                if isinstance(news, Evaluated):
                    self._weigh(self._running[job], news, cluster)
                elif isinstance(news, Ended):
                    self._take(self._running.pop(job), news, cluster)

    def summary(self) -> dict[str, Any]:
        """What `tune --json` prints. The best trial is first."""
        trials = [
            {
                "number": trial.number,
                "state": _STATES[trial.state],
                "score": trial.value if trial.state == TrialState.COMPLETE else None,
                "settings": trial.user_attrs["settings"],
                "runs": [str(self._store.path / name) for name in trial.user_attrs.get("runs", [])],
                "error": trial.user_attrs.get("error"),
            }
            for trial in self._ended()
        ]
        trials.sort(key=lambda row: (row["score"] is None, -(row["score"] or 0)))
        best = trials[0] if trials and trials[0]["score"] is not None else None
        return {"best": best, "config": best and str(self.best_config), "trials": trials}

    def write_best(self) -> None:
        if best := self.summary()["best"]:
            self._search.config(best["settings"]).write(self.best_config)

    def _ended(self) -> list[FrozenTrial]:
        return [trial for trial in self._study.get_trials(deepcopy=False) if _has_ended(trial)]

    def _begin(self, cluster: Cluster) -> None:
        trial = self._study.ask()
        space = {} if trial.user_attrs.get("is_base") else self._search.space
        values = {name: options.draw(trial, name) for name, options in space.items()}
        trial.set_user_attr("settings", values)
        try:
            jobs = self._search.jobs(values)
        except InputError as error:  # Values that are each good may not go together.
            self._fail(trial, str(error))
        else:
            self._advance(_Running(trial, jobs), cluster)

    def _advance(self, running: _Running, cluster: Cluster) -> None:
        """Start the trial's next job, or end the trial."""
        while len(running.scores) < len(running.jobs):
            if not self._store.is_finished(running.job):
                self._running[running.job] = running
                cluster.start(running.job)
                return
            self._score(running)
        running.trial.set_user_attr("runs", [job.name for job in running.jobs])
        self._study.tell(running.trial, score := fmean(running.scores))
        self.write_best()
        self._say(running.trial, f"scored {score:.4g}; the best is {self._study.best_value:.4g}")

    def _score(self, running: _Running) -> None:
        running.scores.append(merit(self._store.folder(running.job).read_result()))

    def _weigh(self, running: _Running, news: Evaluated, cluster: Cluster) -> None:
        # Evaluations fall after whole rollouts, so trials meet only in the count of them.
        step = news.steps // self._search.eval_every
        if running.scores or step <= running.last_step:
            return
        running.last_step = step
        running.trial.report(news.score, step)
        if news.steps < running.job.config.n_timesteps and running.trial.should_prune():
            cluster.stop(running.job)
            del self._running[running.job]
            self._study.tell(running.trial, state=TrialState.PRUNED)
            self._say(running.trial, f"was pruned at {news.steps:,} steps, with {news.score:.4g}")

    def _take(self, running: _Running, ended: Ended, cluster: Cluster) -> None:
        if not self._store.is_finished(running.job):  # Another trial may have drawn the same.
            self._store.keep(running.job, ended)
        if ended.error is None:
            self._score(running)
            self._advance(running, cluster)
        else:
            log = self._store.log_of_failure(running.job)
            self._fail(running.trial, f"{ended.error}\nLog: {log}")

    def _fail(self, trial: Trial, error: str) -> None:
        trial.set_user_attr("error", error)
        self._study.tell(trial, state=TrialState.FAIL)
        self._say(trial, f"FAILED: {error}")

    def _say(self, trial: Trial, outcome: str) -> None:
        announce(f"Trial {trial.number} ({name_of(trial.user_attrs['settings'])}) {outcome}")


def _has_ended(trial: FrozenTrial) -> bool:
    is_interrupted = trial.state == TrialState.FAIL and "error" not in trial.user_attrs
    return trial.state.is_finished() and not is_interrupted


def _open(search: Search, path: Path) -> optuna.Study:
    address = URL.create("sqlite", database=str(path)).render_as_string()
    try:
        storage = optuna.storages.RDBStorage(address)
    except Exception as error:
        raise InputError(f"Cannot open the study {path}: {error}") from error
    study = optuna.create_study(
        storage=storage, study_name=_NAME, direction="maximize", load_if_exists=True
    )
    identity = search.identity()
    if study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]):
        _require_same(study.user_attrs["identity"], identity, path)
        _requeue_interrupted(study)
    else:  # There is nothing to go on from, and whatever made the trials fail may be mended.
        optuna.delete_study(study_name=_NAME, storage=storage)
        study = optuna.create_study(storage=storage, study_name=_NAME, direction="maximize")
        study.set_user_attr("identity", identity)
        if search.is_default:  # So that the winner is never worse than the preset.
            study.enqueue_trial({}, {"is_base": True})
    # With the same seed, a study that goes on would draw its first trials again.
    study.sampler = optuna.samplers.TPESampler(seed=search.seeds[0] + len(study.trials))
    warm_up = round(_SHARE_BEFORE_PRUNING * search.base.n_timesteps / search.eval_every)
    study.pruner = optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING, n_warmup_steps=warm_up)
    return study


def _require_same(stored: dict[str, str], identity: dict[str, str], path: Path) -> None:
    # A later version may have more settings, and a run may have left more files.
    wanted = [*stored, *(key for key in identity if key.startswith(("--search", "env_kwargs")))]
    if changed := [key for key in dict.fromkeys(wanted) if stored.get(key) != identity.get(key)]:
        raise InputError(
            f"{path} holds another search, which differs in {', '.join(changed)}. Its scores "
            "cannot be mixed with new ones: choose another --run-dir."
        )


def _requeue_interrupted(study: optuna.Study) -> None:
    for trial in study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
        study.tell(trial.number, state=TrialState.FAIL)
        study.enqueue_trial(trial.params, {"is_base": trial.user_attrs.get("is_base", False)})
