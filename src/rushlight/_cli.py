"""The `rushlight` command."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

from . import __version__
from ._stand_in.runner import run_program


def _run(options: argparse.Namespace) -> None:
    if options.module is not None:
        run_program(options.module, options.arguments, is_module=True)
        return
    if not os.access(options.script, os.R_OK):
        reason = "it is not readable" if os.path.exists(options.script) else "no such file"
        options.parser.error(f"can't open {options.script!r}: {reason}")
    run_program(options.script, options.arguments, is_module=False)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rushlight", description="PyTorch's tensor API, compiled into fused kernels."
    )
    parser.add_argument("--version", action="version", version=f"rushlight {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    run = commands.add_parser(
        "run",
        usage="rushlight run (SCRIPT | -m MODULE) [ARGUMENT ...]",
        help="run a Python program with Rushlight standing in for torch",
        description="Run a Python program, in which `import torch` gives Rushlight. "
        "Everything after the script or the module goes to the program.",
    )
    program = run.add_mutually_exclusive_group(required=True)
    program.add_argument("script", nargs="?", metavar="SCRIPT", help="the file to run")
    program.add_argument("-m", dest="module", metavar="MODULE", help="run a module, as python -m")
    run.set_defaults(command=_run, parser=run)
    return parser


def _count_own(words: list[str]) -> int:
    """Say how many words are ours. Given the program's too, argparse would claim `-h` and `--`."""
    if words[:1] != ["run"]:
        return len(words)
    return 3 if words[1:2] in (["-m"], ["--"]) else 2


def main(argv: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if argv is None else argv)
    count = _count_own(words)
    options = _parser().parse_args(words[:count])
    options.arguments = words[count:]
    options.command(options)
