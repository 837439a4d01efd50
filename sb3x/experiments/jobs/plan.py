"""From config files and flags to jobs, which are checked here before any of them starts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from sb3x import objects
from sb3x.config.resolve import resolve_config
from sb3x.config.run_config import RunConfig
from sb3x.errors import InputError
from sb3x.experiments import settings
from sb3x.experiments.jobs.inputs import find_inputs
from sb3x.experiments.jobs.job import Job, fingerprint

if TYPE_CHECKING:
    from sb3x.experiments.jobs.cluster import Cluster
    from sb3x.run.train import TrainingRun


@dataclass(frozen=True)
class Request:
    """What all the jobs of a command share."""

    config_files: Sequence[Path]
    flags: Mapping[str, Any]
    seeds: Sequence[int] = ()
    files: Sequence[Path] = ()
    has_checkpoints: bool = False
    dry_run: bool = False
    workers: int | None = None
    scheduler: str | None = None

    def cluster(self, n_jobs: int) -> "AbstractContextManager[Cluster]":
        from sb3x.experiments.jobs.cluster import open_cluster

        return open_cluster(self.scheduler, self.workers, n_jobs)

    def resolve(self, names: Mapping[str, Any], varied: Mapping[str, Any]) -> RunConfig:
        """As `sb3x train` would, given `varied` among its flags."""
        flags = settings.laid_over({**self.flags, **names}, varied)
        return resolve_config(self.config_files, flags, self.dry_run).with_absolute_paths()

    def jobs(
        self, config: RunConfig, varied: Mapping[str, Any], with_test: bool = True
    ) -> list[Job]:
        """One for each seed."""
        for reference, reason in objects.failures_in(config.to_yaml()).items():
            name = objects.plain_name(reference)
            raise InputError(f"{name} cannot be pickled ({reason}), so no job could get it.")
        inputs, label = find_inputs(config, self.files), settings.describe(varied)
        if not (self.has_checkpoints or config.checkpoint_every):
            # Each would bring its replay back over the network.
            config = config.with_values(keep_checkpoints=0)
        return [
            Job(config.with_values(seed=seed), inputs, label, with_test)
            for seed in self.seeds or [config.seed]
        ]


def check_jobs(
    jobs: Iterable[Job], are_local: bool, check_more: Callable[["TrainingRun"], None] | None = None
) -> None:
    """Make each setting's envs and model, as a run does before it trains."""
    from sb3x.run.train import TrainingRun

    by_setting = {fingerprint(job.config.model_copy(update={"seed": 0})): job for job in jobs}
    for job in by_setting.values():
        # The workers may have a GPU that this machine lacks, and `auto` would hold one for nothing.
        is_named_here = are_local and job.config.device != "auto"
        config = job.config if is_named_here else job.config.model_copy(update={"device": "cpu"})
        with (
            about(job.setting),
            TemporaryDirectory() as scratch,
            closing(TrainingRun(config, Path(scratch), with_test=job.with_test)) as run,
        ):
            if check_more:
                check_more(run)


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Say which of many settings bad input is about."""
    try:
        yield
    except InputError as error:
        if subject.strip():
            error.args = (f"{subject.strip()}: {error}",)
        raise
