"""`rushlight run`."""

from __future__ import annotations

import argparse
import os
from typing import Any

from .._stand_in.runner import run_program


def _run(options: argparse.Namespace) -> None:
    if options.module is not None:
        run_program(options.module, options.arguments, is_module=True)
        return
    if not os.access(options.script, os.R_OK):
        reason = "it is not readable" if os.path.exists(options.script) else "no such file"
        options.parser.error(f"can't open {options.script!r}: {reason}")
    run_program(options.script, options.arguments, is_module=False)


def add_commands(commands: Any) -> None:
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


def count_own(words: list[str]) -> int:
    """Say how many words are ours. Given the program's too, argparse would claim `-h` and `--`."""
    if words[:1] != ["run"]:
        return len(words)
    return 3 if words[1:2] in (["-m"], ["--"]) else 2
