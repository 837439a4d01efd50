"""`sb3x check`."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from sb3x.cli.arguments import add_pairs
from sb3x.cli.output import RunFailedError, print_table
from sb3x.config import yaml_text


def add_arguments(parser: ArgumentParser) -> None:
    forms = "an id, module:Id-v0, module:callable or file.py:callable"
    parser.add_argument("env", metavar="ENV", help=forms)
    add_pairs(parser, "--env-kwargs", "the env's arguments")


def run(args: Namespace) -> None:
    env_kwargs = yaml_text.parse_pairs(args.env_kwargs, "--env-kwargs")
    with redirect_stdout(sys.stderr):  # An env that prints must not bury the report.
        from sb3x.check.env import check_env

        report = check_env(args.env, env_kwargs)
    print_table(
        [
            ["Env", args.env],
            *([name, fact] for name, fact in report.facts.items()),
            *(["Note", note] for note in report.notes),
            *(["FAULT", fault] for fault in report.faults),
        ]
    )
    if count := len(report.faults):
        raise RunFailedError(f"{args.env} has {count} fault{'s' if count > 1 else ''}.")
    print("\nNo faults found.")
