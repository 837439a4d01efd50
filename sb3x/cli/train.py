"""`sb3x train`."""

import errno
import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sb3x.cli.arguments import add_settings, read_settings, whole_number
from sb3x.cli.output import RunFailedError, print_result
from sb3x.config.run_config import RunConfig
from sb3x.errors import EnvFault, InputError
from sb3x.run.folder import RunFolder
from sb3x.run.resolve import resolve_config
from sb3x.run.resume import resumed_config

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Later wins: the preset, then each --config, then the flags."
    add = parser.add_argument
    add("--algo", help="an algorithm from `sb3x list`")
    add("--env", help="an id, module:Id-v0, module:callable or file.py:callable")
    add("--seed", type=whole_number, help="0 by default")
    add_settings(parser)
    add("--run-dir", type=Path, metavar="DIR", help="by default a new folder under runs/")
    add("--resume", type=Path, metavar="RUN", help="go on with a run, to its end or a larger -n")
    add("--dry-run", action="store_true", help="print the resolved config, and stop")


def run(args: Namespace) -> None:
    config = _config(args)
    if args.dry_run:
        print(config.to_yaml(), end="")
        return

    from sb3x.run.train import TrainingRun

    training = TrainingRun(config, args.resume or args.run_dir, resume=args.resume is not None)
    folder = training.folder
    if not training.is_finished:
        start = f", from step {training.start.steps}" if args.resume else ""
        print(f"Training {config.algo} on {config.env} into {folder.path}{start}", file=sys.stderr)
    try:
        result = training.train()
    except KeyboardInterrupt:
        raise KeyboardInterrupt(_kept(folder)) from None
    except SystemExit:
        print(f"sb3x: terminated. {_kept(folder)}", file=sys.stderr)
        raise
    except EnvFault:
        raise
    except Exception as error:
        is_full = isinstance(error, OSError) and error.errno in _NO_ROOM
        failure = RunFailedError(f"The run failed: {str(error).rstrip('.')}. {_kept(folder)}")
        raise failure from None if is_full else error
    print_result(result)
    print(f"\nRun folder: {folder.path}\nReport: {folder.report}")


def _kept(folder: RunFolder) -> str:
    command = f"sb3x train --resume {shlex.quote(str(folder.path))}"
    if folder.last_model.exists():
        return f"What was trained is in {folder.path}. To go on: {command}"
    if any(folder.checkpoints.glob("*/model.zip")):
        return f"Only its earlier checkpoints are kept. To go on from the last: {command}"
    return f"No model was saved to go on from. To start again: {command}"


def _config(args: Namespace) -> RunConfig:
    flags = read_settings(args, "algo", "env", "seed")
    if args.resume is None:
        return resolve_config(args.config, flags, args.dry_run)
    if args.config or args.run_dir or args.groups:
        raise InputError(
            "--resume goes on in the run's own folder, with its own config, so it takes no "
            "--config, --groups or --run-dir."
        )
    return resumed_config(args.resume, flags)
