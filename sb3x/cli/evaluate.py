"""`sb3x evaluate`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from sb3x.cli.arguments import add_pairs, add_run, whole_number
from sb3x.cli.output import print_result
from sb3x.config import yaml_text


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    add = parser.add_argument
    add("--episodes", type=whole_number, metavar="N", help="by default as in training")
    add("--seed", type=whole_number, help="by default the run's")
    add_pairs(parser, "--env-kwargs", "the env's arguments, over those of the run")
    add("--video", metavar="FILE", help="record the episodes as an .mp4 or a .gif")
    add("--json", action="store_true", help="print the result as JSON alone")


def run(args: Namespace) -> None:
    env_kwargs = yaml_text.parse_pairs(args.env_kwargs, "--env-kwargs")
    with redirect_stdout(sys.stderr):  # An env that prints must not spoil the JSON.
        from sb3x.run.evaluate import evaluate_run

        result = evaluate_run(
            args.run, args.model, args.episodes, args.seed, env_kwargs, args.video
        )
    if args.json:
        print(json.dumps(result, indent=2))
    else:
        print_result(result)
