"""`sb3x train`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sb3x import api
from sb3x.cli.arguments import add_settings, keywords, whole_number
from sb3x.cli.output import print_result
from sb3x.config import yaml_text


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Later wins: the preset, then each --config, then the flags."
    add = parser.add_argument
    add("--algo", help="an algorithm from `sb3x list`, module:Class or file.py:Class")
    add("--env", help="an id, module:Id-v0, module:callable or file.py:callable")
    add("--seed", type=whole_number, help="0 by default")
    add_settings(parser)
    add("--run-dir", type=Path, metavar="DIR", help="by default a new folder under runs/")
    add("--resume", type=Path, metavar="RUN", help="go on with a run, to its end or a larger -n")
    add("--dry-run", action="store_true", help="print the resolved config, and stop")


def run(args: Namespace) -> None:
    outcome = api.train(**keywords(args))
    if args.dry_run:
        # Escaped, since a console or a shell may write its own code page to the file.
        print(yaml_text.dump(outcome, is_ascii=True), end="")
    else:
        print_result(outcome.result)
        print(f"\nRun folder: {outcome.path}\nReport: {outcome.path / 'report.html'}")
