"""The `sb3x` command."""

import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import Any

from sb3x.cli.arguments import parse_arguments
from sb3x.cli.commands import COMMANDS, RunFailedError
from sb3x.errors import InputError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            args = parse_arguments(argv)
            COMMANDS[args.command](args)
        except InputError as error:
            print(f"sb3x: error: {error}", file=sys.stderr)
            return BAD_INPUT
        except RunFailedError as failure:
            if not isinstance(failure.__cause__, InputError | FloatingPointError):
                traceback.print_exception(failure.__cause__)
            print(f"sb3x: error: {failure}", file=sys.stderr)
            return FAILED
        except KeyboardInterrupt as interrupt:
            print(f"sb3x: interrupted. {interrupt}".rstrip(), file=sys.stderr)
            return INTERRUPTED
    return 0


def _show_warning(message: Warning | str, *_where: Any, **_more: Any) -> None:
    print(f"sb3x: note: {message}", file=sys.stderr)
