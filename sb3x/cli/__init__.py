"""The `sb3x` command.

Each subcommand is a module with `add_arguments` and `run`. Only the one that is named is imported,
and it imports torch only once it has work.
"""

import errno
import gc
import sys
import traceback
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from types import ModuleType
from typing import Any

from sb3x import __version__
from sb3x.cli.arguments import Parser
from sb3x.cli.output import RunFailedError
from sb3x.errors import InputError, unknown

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

_COMMANDS = {
    "train": "Train an agent into a new run folder, or resume a run.",
    "evaluate": "Score a run's model.",
    "backtest": "Test a portfolio run against simple strategies, after costs.",
    "export": "Write a run's policy as ONNX, and check it against the original.",
    "sweep": "Train every algorithm on every env, with every setting and seed.",
    "tune": "Search for the best settings, and write them as a config.",
    "compare": "Compare runs over their seeds, in a table and a page.",
    "check": "Look for faults in an env, and say how it would be trained.",
    "list": "List the algorithms, envs and presets.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status. Without `argv`, it is the process's own."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            with _spared_by_the_collector() if argv is None else nullcontext():
                args = _parse(argv)
            _module_of(args.command).run(args)
        except InputError as error:
            print(f"sb3x: error: {error}", file=sys.stderr)
            return BAD_INPUT
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                raise
            print(f"sb3x: error: {error.strerror}: {error.filename}", file=sys.stderr)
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
    words = sys.argv[1:] if argv is None else argv
    named = next((word for word in words if word in _COMMANDS), None)
    parser = Parser(prog="sb3x", description="Train and evaluate agents.")
    parser.add_argument("--version", action="version", version=f"sb3x {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    if named:
        _module_of(named).add_arguments(commands.choices[named])

    args, left_over = parser.parse_known_args(words)
    if left_over:
        flags = commands.choices[args.command]._option_string_actions
        raise unknown("argument", left_over[0].partition("=")[0], flags)
    return args


@contextmanager
def _spared_by_the_collector() -> Iterator[None]:
    """Imports live for ever. Searching them for garbage, now and at exit, is 25% of a dry run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _module_of(command: str) -> ModuleType:
    return import_module(f"sb3x.cli.{'listing' if command == 'list' else command}")


def _show_warning(message: Warning | str, *_where: Any, **_more: Any) -> None:
    print(f"sb3x: note: {message}", file=sys.stderr)
