"""The `bigott` command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from bigott.cli import ingest
from bigott.errors import BigottError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="bigott")
    ingest.register(parser.add_subparsers(required=True))
    namespace = parser.parse_args(argv)
    try:
        namespace.run(namespace)
    except BigottError as error:
        print(f"bigott: {error}", file=sys.stderr)
        return 1
    return 0
