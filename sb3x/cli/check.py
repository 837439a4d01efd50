"""`sb3x check`."""

from argparse import ArgumentParser, Namespace

from sb3x import api
from sb3x.cli.arguments import add_pairs, keywords
from sb3x.cli.output import quietly
from sb3x.errors import RunFailedError


def add_arguments(parser: ArgumentParser) -> None:
    forms = "an id, module:Id-v0, module:callable or file.py:callable"
    parser.add_argument("env", metavar="ENV", help=forms)
    add_pairs(parser, "--env-kwargs", "the env's arguments")


def run(args: Namespace) -> None:
    with quietly():
        report = api.check_env(**keywords(args))
    print(report)
    if count := len(report.faults):
        raise RunFailedError(f"{args.env} has {count} fault{'s' if count > 1 else ''}.")
    print("\nNo faults found.")
