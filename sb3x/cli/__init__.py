"""The `sb3x` command. Each subcommand is a module, which imports torch only once it has work."""

import sys
import traceback
import warnings
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from sb3x import __version__
from sb3x.cli import backtest, check, compare, evaluate, export, listing, sweep, train, tune
from sb3x.cli.arguments import Parser
from sb3x.cli.output import RunFailedError
from sb3x.errors import InputError, unknown

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

_COMMANDS = {
    "train": train,
    "evaluate": evaluate,
    "backtest": backtest,
    "export": export,
    "sweep": sweep,
    "tune": tune,
    "compare": compare,
    "check": check,
    "list": listing,
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            args = _parse(argv)
            _COMMANDS[args.command].run(args)
        except InputError as error:
            print(f"sb3x: error: {error}", file=sys.stderr)
            return BAD_INPUT
        except RunFailedError as failure:
            if not isinstance(failure.__cause__, InputError | FloatingPointError | None):
                traceback.print_exception(failure.__cause__)
            print(f"sb3x: error: {failure}", file=sys.stderr)
            return FAILED
        except KeyboardInterrupt as interrupt:
            print(f"sb3x: interrupted. {interrupt}".rstrip(), file=sys.stderr)
            return INTERRUPTED
    return 0


def _parse(argv: Sequence[str] | None) -> Namespace:
    parser = Parser(prog="sb3x", description="Train and evaluate agents.")
    parser.add_argument("--version", action="version", version=f"sb3x {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__))

    args, left_over = parser.parse_known_args(argv)
    if left_over:
        flags = commands.choices[args.command]._option_string_actions
        raise unknown("argument", left_over[0].partition("=")[0], flags)
    return args


def _show_warning(message: Warning | str, *_where: Any, **_more: Any) -> None:
    print(f"sb3x: note: {message}", file=sys.stderr)
