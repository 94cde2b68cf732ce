"""`rushlight run`."""

from __future__ import annotations

import argparse
import os
from typing import Any

from .._distributed.variables import launched_size
from .._stand_in.runner import run_program


def _run(options: argparse.Namespace) -> None:
    is_module = options.module is not None
    target = options.module if is_module else options.script
    if not is_module and not os.access(target, os.R_OK):
        reason = "it is not readable" if os.path.exists(target) else "no such file"
        options.parser.error(f"can't open {target!r}: {reason}")
    if options.nproc is None and not launched_size():
        run_program(target, options.arguments, is_module=is_module)
        return
    from .._distributed import launching

    if options.nproc is None:
        with launching.as_rank():
            run_program(target, options.arguments, is_module=is_module)
        return
    command = [*launching.program_command(target, is_module), *options.arguments]
    with launching.as_command():
        launching.launch([command] * options.nproc, None, None)


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def add_commands(commands: Any) -> None:
    run = commands.add_parser(
        "run",
        usage="rushlight run [--nproc N] (SCRIPT | -m MODULE) [ARGUMENT ...]",
        help="run a Python program with Rushlight standing in for torch",
        description="Run a Python program, in which `import torch` gives Rushlight. "
        "Everything after the script or the module goes to the program.",
    )
    run.add_argument(
        "--nproc", type=_count, metavar="N", help="start N ranks on this machine, as torchrun does"
    )
    program = run.add_mutually_exclusive_group(required=True)
    program.add_argument("script", nargs="?", metavar="SCRIPT", help="the file to run")
    program.add_argument("-m", dest="module", metavar="MODULE", help="run a module, as python -m")
    run.set_defaults(command=_run, parser=run)


def count_own(words: list[str]) -> int:
    """Say how many words are ours. Given the program's too, argparse would claim `-h` and `--`."""
    if words[:1] != ["run"]:
        return len(words)
    start = 1
    if words[1:2] and words[1].partition("=")[0] == "--nproc":
        start = 2 if "=" in words[1] else 3
    return start + (2 if words[start : start + 1] in (["-m"], ["--"]) else 1)
