"""The `rushlight` command. Each module adds its own subcommands."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from .. import __version__
from . import files, run, system


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rushlight", description="PyTorch's tensor API, compiled into fused kernels."
    )
    parser.add_argument("--version", action="version", version=f"rushlight {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (run, files, system):
        module.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if argv is None else argv)
    count = run.count_own(words)
    options = _parser().parse_args(words[:count])
    options.arguments = words[count:]
    options.command(options)
