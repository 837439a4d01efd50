"""The `sb3x` command.

Each subcommand is a module with `add_arguments`, and a `run` that calls `sb3x.api` and prints. Only
the one that is named is imported.
"""

import errno
import gc
import io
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
from sb3x.errors import EnvFault, InputError, KeptNote, RunFailedError, announce, unknown

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_COMMANDS = {
    "train": "Train an agent into a new run folder, or resume a run.",
    "evaluate": "Score a run's model.",
    "play": "Play a turn-based game against a run's model, in the terminal.",
    "backtest": "Test a portfolio run against simple strategies, after costs.",
    "orders": "Print a portfolio run's next orders, from what you really hold.",
    "export": "Write a run's policy as ONNX, and check it against the original.",
    "sweep": "Train every algorithm on every env, with every setting and seed.",
    "tune": "Search for the best settings, and write them as a config.",
    "compare": "Compare runs over their seeds, in a table and a page.",
    "check": "Look for faults in an env, and say how it would be trained.",
    "list": "List the algorithms, envs and presets.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status. Without `argv`, it is the process's own."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # A code page lacks most letters.
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            with _spared_by_the_collector() if argv is None else nullcontext():
                args = _parse(argv)
            _module_of(args.command).run(args)
        except BaseException as error:
            return _report(error)
    return 0


def _report(error: BaseException) -> int:
    """Say what went wrong, and return the exit status. A bug of sb3x's own is raised again."""
    kept = " ".join(note for note in getattr(error, "__notes__", ()) if isinstance(note, KeptNote))
    number = getattr(error, "errno", None)
    if isinstance(error, KeyboardInterrupt):
        announce(f"sb3x: interrupted. {kept}".rstrip())
        return INTERRUPTED
    if isinstance(error, SystemExit):
        if kept:
            announce(f"sb3x: terminated. {kept}")
        raise error
    if isinstance(error, RunFailedError) or (kept and not isinstance(error, EnvFault)):
        cause = error if kept else error.__cause__
        if not (isinstance(cause, InputError | FloatingPointError | None) or number in _NO_ROOM):
            traceback.print_exception(cause)
        message = f"The run failed: {str(error).rstrip('.')}. {kept}" if kept else error
        announce(f"sb3x: error: {message}")
        return FAILED
    if isinstance(error, InputError):
        announce(f"sb3x: error: {error}")
    elif isinstance(error, OSError) and number == errno.ENAMETOOLONG:
        announce(f"sb3x: error: {error.strerror}: {error.filename}")
    else:
        raise error
    return BAD_INPUT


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
    announce(f"sb3x: note: {message}")
