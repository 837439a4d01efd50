"""The parts of the command line's grammar that commands share."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from sb3x.config import yaml_text
from sb3x.errors import InputError


class Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run folder")
    add_model(parser)


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", choices=("best", "last"), default="best", help="best by default")


def add_pairs(parser: argparse.ArgumentParser, flag: str, meaning: str) -> None:
    add_list(parser, flag, "K=V", f"{meaning}; V is YAML")


def add_list(
    parser: argparse.ArgumentParser, flags: str, metavar: str, meaning: str, kind: Any = str
) -> None:
    """`flags` are the spellings of one flag, with spaces between."""
    options: Any = {"nargs": "+", "action": "extend", "default": []}
    parser.add_argument(*flags.split(), type=kind, metavar=metavar, help=meaning, **options)


def add_settings(parser: argparse.ArgumentParser) -> None:
    """The flags that set a run's config, but for its algorithm, env and seed."""
    add = parser.add_argument
    add("-n", "--n-timesteps", type=whole_number, metavar="STEPS", help="such as 1e6")
    add("--n-envs", type=whole_number, metavar="N", help="how many envs run side by side")
    add("--device", help="auto, cpu, cuda, cuda:N or mps")
    add_pairs(parser, "--env-kwargs", "the env's arguments")
    add_pairs(parser, "--hyperparams", "the algorithm's arguments, under SB3's names")
    add_pairs(parser, "--groups", "the algorithm of each competing group, as NAME=ALGO")
    add_list(parser, "--config", "FILE", "YAML: sb3x's own, XuanCe's or RL Zoo's", Path)
    add("--checkpoint-every", type=whole_number, metavar="STEPS", help="by default each minute")
    add("--keep-checkpoints", type=whole_number, metavar="N", help="3 by default; 0 writes none")


def read_settings(args: argparse.Namespace, *more: str) -> dict[str, Any]:
    """The config's top layer: the flags of `add_settings` that were given, and `more`."""
    names = (*more, "n_timesteps", "n_envs", "device", "checkpoint_every", "keep_checkpoints")
    flags = {name: value for name in names if (value := getattr(args, name)) is not None}
    flags["env_kwargs"] = yaml_text.parse_pairs(args.env_kwargs, "--env-kwargs")
    flags["hyperparams"] = yaml_text.parse_pairs(args.hyperparams, "--hyperparams")
    if args.groups:
        flags["groups"] = yaml_text.parse_pairs(args.groups, "--groups")
    return flags


def whole_number(text: str) -> int:
    try:
        number = float(text)
        if number.is_integer():
            return int(number)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")


def count(text: str) -> int:
    if (number := whole_number(text)) < 1:
        raise argparse.ArgumentTypeError(f"it must be 1 or more, not {number}")
    return number
