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


def add_run_or_zip(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a run folder, or a zip from model.save")
    add_model(parser)
    add("--env", help="in place of the run's; a zip needs one")
    add("--algo", help="the class that loads the model; by default the one that saved it")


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
    add_list(parser, "--callback", "CODE", "SB3 callbacks, as file.py:Class or module:Class")
    add_list(parser, "--log-writer", "NAME", "further logs: stdout, json, or a KVWriter's class")
    add("--init-from", type=Path, metavar="RUN", help="start from its weights and normalisation")
    add("--imitate", metavar="CODE", help="first copy a rule, as file.py:rule, or an .npz of steps")
    add("--rule", metavar="CODE", help="score file.py:rule beside the agent")
    add_list(parser, "--opponent", "WHO", "in a game: self, random, file.py:function or a run")
    add("--checkpoint-every", type=whole_number, metavar="STEPS", help="by default each minute")
    add("--keep-checkpoints", type=whole_number, metavar="N", help="3 by default; 0 writes none")


def add_jobs(parser: argparse.ArgumentParser, default_folder: str) -> None:
    """The flags that `sweep` and `tune` share."""
    add = parser.add_argument
    add_list(parser, "--seeds --seed", "SEED", "such as 0 1 2", whole_number)
    add_settings(parser)
    add("--run-dir", type=Path, metavar="DIR", help=f"by default {default_folder}")
    add("--workers", type=count, metavar="N", help="runs at once; by default one for each core")
    add("--scheduler", metavar="ADDRESS", help="of your own Dask cluster, or its scheduler file")
    add_list(parser, "--files", "PATH", "files or folders that the runs read, if not found", Path)
    add("--dry-run", action="store_true", help="print what would run, and stop")
    add_json(parser)
    parser.epilog = f"{parser.epilog} A job writes checkpoints only if one of their flags is given."


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON alone")


def keywords(args: argparse.Namespace) -> dict[str, Any]:
    """The flags that were given, as `sb3x.api` takes them."""
    given = {name: value for name, value in vars(args).items() if value not in (None, [])}
    for name in given.keys() & {"env_kwargs", "hyperparams", "groups"}:
        given[name] = yaml_text.parse_pairs(given[name], f"--{name.replace('_', '-')}")
    return {
        name: value
        for name, value in given.items()
        if name not in ("command", "csv", "json", "run")
    }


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
