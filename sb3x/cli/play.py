"""`sb3x play`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sb3x import api
from sb3x.cli.arguments import add_model, add_pairs, keywords, whole_number


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a run on a turn-based game")
    add_model(parser)
    add("--seat", help="yours, by its name or its number from 0; by default the first")
    add("--seed", type=whole_number, help="that of the game's chance; by default a new one")
    add_pairs(parser, "--env-kwargs", "the env's arguments, over those of the run")


def run(args: Namespace) -> None:
    api.Run(args.run).play(**keywords(args))
