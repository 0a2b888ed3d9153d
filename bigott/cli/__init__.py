"""The `bigott` command. Each subcommand imports the library only when it runs, so that `--help` is quick."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from bigott.cli import adapt, align, barycenter, cluster, demo, ingest, inspect
from bigott.errors import BigottError, plain_interrupts
from bigott.redaction import redacted

INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse quotes the arguments that it cannot place."""
        super().error(redacted(message))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="bigott", description="Align two tensors by Optimal Tensor Transport.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in ingest, align, inspect, cluster, barycenter, adapt, demo:
        module.register(commands)
    return parser


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"bigott: warning: {redacted(str(message))}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    namespace = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Printed CSV has the bytes of a written file, whatever the system's encoding and line end.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors, newline="\n")
    try:
        with warnings.catch_warnings(), plain_interrupts():
            warnings.showwarning = _show_warning
            namespace.run(namespace)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        print("bigott: interrupted", file=sys.stderr)
        return INTERRUPTED
    except (BigottError, OSError, MemoryError) as error:
        print(f"bigott: {redacted(str(error))}", file=sys.stderr)
        return 1
    return 0
