"""What `sweep` and `tune` share: their flags, their folder, and how they fail."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from sb3x.cli.arguments import add_list, add_settings, count, read_settings, whole_number
from sb3x.cli.output import RunFailedError
from sb3x.errors import InputError
from sb3x.experiments.jobs.plan import Request
from sb3x.extras import install_advice
from sb3x.files import sole_writer

if TYPE_CHECKING:
    from sb3x.experiments.jobs.cluster import Cluster

CHECKPOINTS = "A job writes checkpoints only if one of their flags is given."


def add_shared(parser: ArgumentParser, default_folder: str) -> None:
    add = parser.add_argument
    add_list(parser, "--seeds --seed", "SEED", "such as 0 1 2", whole_number)
    add_settings(parser)
    add("--run-dir", type=Path, metavar="DIR", help=f"by default {default_folder}")
    add("--workers", type=count, metavar="N", help="runs at once; by default one for each core")
    add("--scheduler", metavar="ADDRESS", help="of your own Dask cluster, or its scheduler file")
    add_list(parser, "--files", "PATH", "files or folders that the runs read, if not found", Path)
    add("--dry-run", action="store_true", help="print what would run, and stop")
    add("--json", action="store_true", help="print the result as JSON alone")


def read_request(args: Namespace) -> Request:
    has_checkpoints = args.keep_checkpoints is not None
    flags = read_settings(args)
    return Request(args.config, flags, args.seeds, args.files, has_checkpoints, args.dry_run)


def require(args: Namespace, *packages: str) -> None:
    for package in packages:
        with install_advice(package, f"sb3x {args.command}"):
            import_module(package)


def announce(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """As its only writer. An env that prints must not spoil the JSON."""
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {folder}: {error.strerror}.") from error
    kept = f"What has finished is in {folder}. Run the command again to go on."
    try:
        with sole_writer(folder), redirect_stdout(sys.stderr):
            yield
    except InputError:
        for path in new_folders:
            with suppress(OSError):
                path.rmdir()
        raise
    except KeyboardInterrupt:
        raise KeyboardInterrupt(kept) from None
    except OSError as error:
        raise RunFailedError(f"{str(error).rstrip('.')}. {kept}") from None


def cluster_for(args: Namespace, n_jobs: int) -> "AbstractContextManager[Cluster]":
    from sb3x.experiments.jobs.cluster import open_cluster

    return open_cluster(args.scheduler, args.workers, n_jobs)
