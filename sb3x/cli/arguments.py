"""The command line's grammar."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from sb3x import __version__
from sb3x.errors import InputError, unknown


class _Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="sb3x", description="Train and evaluate agents.")
    parser.add_argument("--version", action="version", version=f"sb3x {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    _add_train(commands.add_parser("train", help="train an agent into a new run folder"))
    _add_evaluate(commands.add_parser("evaluate", help="score a run's model"))
    commands.add_parser("list", help="list the algorithms, envs and presets")

    args, left_over = parser.parse_known_args(argv)
    if left_over:
        flags = commands.choices[args.command]._option_string_actions
        raise unknown("argument", left_over[0].partition("=")[0], flags)
    return args


def _add_train(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Later wins: the preset, then each --config, then the flags."
    add = parser.add_argument
    add("--algo", help="an algorithm from `sb3x list`")
    add("--env", help="an id, module:Id-v0, module:callable or file.py:callable")
    add("-n", "--n-timesteps", type=whole_number, metavar="STEPS", help="such as 1e6")
    add("--n-envs", type=whole_number, metavar="N", help="how many envs run side by side")
    add("--seed", type=whole_number, help="0 by default")
    add("--device", help="auto, cpu, cuda, cuda:N or mps")
    _add_pairs(parser, "--env-kwargs", "the env's arguments")
    _add_pairs(parser, "--hyperparams", "the algorithm's arguments, under SB3's names")
    add("--config", type=Path, nargs="+", action="extend", default=[], metavar="FILE", help="YAML")
    add("--run-dir", type=Path, metavar="DIR", help="by default a new folder under runs/")
    add("--checkpoint-every", type=whole_number, metavar="STEPS", help="save along the way")
    add("--dry-run", action="store_true", help="print the resolved config, and stop")


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a run folder")
    add("--model", choices=("best", "last"), default="best", help="best by default")
    add("--episodes", type=whole_number, metavar="N", help="by default as in training")
    add("--seed", type=whole_number, help="by default the run's")
    _add_pairs(parser, "--env-kwargs", "the env's arguments, over those of the run")
    add("--json", action="store_true", help="print the result as JSON alone")


def _add_pairs(parser: argparse.ArgumentParser, flag: str, meaning: str) -> None:
    parser.add_argument(
        flag, nargs="+", action="extend", default=[], metavar="K=V", help=f"{meaning}; V is YAML"
    )


def whole_number(text: str) -> int:
    try:
        number = float(text)
        if number.is_integer():
            return int(number)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
