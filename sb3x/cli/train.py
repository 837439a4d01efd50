"""Train an agent into a new run folder."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sb3x.cli.arguments import add_pairs, whole_number
from sb3x.cli.output import RunFailedError, print_result
from sb3x.config import yaml_text
from sb3x.run.resolve import resolve_config

_CONFIG_FLAGS = ("algo", "env", "n_timesteps", "n_envs", "seed", "device", "checkpoint_every")


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Later wins: the preset, then each --config, then the flags."
    add = parser.add_argument
    add("--algo", help="an algorithm from `sb3x list`")
    add("--env", help="an id, module:Id-v0, module:callable or file.py:callable")
    add("-n", "--n-timesteps", type=whole_number, metavar="STEPS", help="such as 1e6")
    add("--n-envs", type=whole_number, metavar="N", help="how many envs run side by side")
    add("--seed", type=whole_number, help="0 by default")
    add("--device", help="auto, cpu, cuda, cuda:N or mps")
    add_pairs(parser, "--env-kwargs", "the env's arguments")
    add_pairs(parser, "--hyperparams", "the algorithm's arguments, under SB3's names")
    add("--config", type=Path, nargs="+", action="extend", default=[], metavar="FILE", help="YAML")
    add("--run-dir", type=Path, metavar="DIR", help="by default a new folder under runs/")
    add("--checkpoint-every", type=whole_number, metavar="STEPS", help="save along the way")
    add("--dry-run", action="store_true", help="print the resolved config, and stop")


def run(args: Namespace) -> None:
    flags = {name: value for name in _CONFIG_FLAGS if (value := getattr(args, name)) is not None}
    flags["env_kwargs"] = yaml_text.parse_pairs(args.env_kwargs, "--env-kwargs")
    flags["hyperparams"] = yaml_text.parse_pairs(args.hyperparams, "--hyperparams")
    config = resolve_config(args.config, flags, args.dry_run)
    if args.dry_run:
        print(config.to_yaml(), end="")
        return

    from sb3x.run.train import TrainingRun

    training = TrainingRun(config, args.run_dir)
    folder = training.folder
    print(f"Training {config.algo} on {config.env} into {folder.path}", file=sys.stderr)
    kept = f"What was trained is in {folder.path}."
    try:
        result = training.train()
    except KeyboardInterrupt:
        raise KeyboardInterrupt(kept) from None
    except Exception as error:
        raise RunFailedError(f"The run failed: {str(error).rstrip('.')}. {kept}") from error
    print_result(result)
    print(f"\nRun folder: {folder.path}\nReport: {folder.report}")
