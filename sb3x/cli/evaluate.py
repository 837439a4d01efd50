"""`sb3x evaluate`."""

from argparse import ArgumentParser, Namespace

from sb3x import api
from sb3x.cli.arguments import add_json, add_pairs, add_run_or_zip, keywords, whole_number
from sb3x.cli.output import print_json, print_result, quietly


def add_arguments(parser: ArgumentParser) -> None:
    add_run_or_zip(parser)
    add = parser.add_argument
    add("--episodes", type=whole_number, metavar="N", help="by default as in training")
    add("--seed", type=whole_number, help="by default the run's")
    add_pairs(parser, "--env-kwargs", "the env's arguments, over those of the run")
    add("--video", metavar="FILE", help="record the episodes as an .mp4 or a .gif")
    add("--watch", action="store_true", help="show the episodes in a window")
    add("--rule", metavar="CODE", help="score file.py:rule on the same episodes")
    add("--opponent", metavar="WHO", help="in a game: random, file.py:function, a run or self")
    tries = "keep the best of N tries of each instance; --json gives its actions"
    add("--best-of", type=whole_number, metavar="N", help=tries)
    add_json(parser)


def run(args: Namespace) -> None:
    with quietly():
        result = api.Run(args.run).evaluate(**keywords(args))
    (print_json if args.json else print_result)(result)
