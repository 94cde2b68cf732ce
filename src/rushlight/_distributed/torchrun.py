"""`torchrun`'s command line, for one machine."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from .._controls.cuda.devices import device_count
from .._core.resources import usable_cores
from .launching import as_command, launch, program_command
from .variables import ACROSS_MACHINES

# These cannot change what the ranks of one machine compute.
_IGNORED = ["node-rank", "rdzv-backend", "rdzv-endpoint", "rdzv-id", "rdzv-conf", "local-addr"]
_IGNORED += ["monitor-interval", "start-method", "role"]


def get_args_parser() -> argparse.ArgumentParser:
    """Return the parser of `python -m torch.distributed.run`.

    >>> from rushlight.distributed.run import get_args_parser
    >>> get_args_parser().parse_args(["--nproc-per-node=2", "train.py"]).nproc_per_node
    '2'
    """
    parser = argparse.ArgumentParser(
        prog="rushlight run -m torch.distributed.run",
        description=f"Start a program's ranks on this machine. {ACROSS_MACHINES}",
    )

    def add(name: str, *more: str, **options: object) -> None:
        spellings = dict.fromkeys([*more, f"--{name}", f"--{name.replace('-', '_')}"])
        parser.add_argument(*spellings, **options)  # type: ignore[arg-type]

    add("nproc-per-node", default="1", help="how many ranks: a number, cpu, gpu or auto")
    add("nnodes", default="1:1", help="how many machines, which must be 1")
    add("master-addr", help="the ranks' MASTER_ADDR")
    add("master-port", help="the ranks' MASTER_PORT")
    add("max-restarts", type=int, default=0, help="must be 0")
    add("module", "-m", action="store_true", help="run a module, as python -m")
    add("no-python", action="store_true", help="run a command that is not a Python program")
    add("standalone", action="store_true", help="accepted; it is always so")
    for name in _IGNORED:
        add(name, help="accepted, and has no effect")
    parser.add_argument("training_script")
    parser.add_argument("training_script_args", nargs=argparse.REMAINDER)
    return parser


def _count(text: str) -> int:
    gpus = device_count() if text in ("gpu", "auto") else 0
    named = {"cpu": usable_cores(), "gpu": gpus, "auto": gpus or usable_cores()}
    count = int(text) if text.isdigit() else named.get(text)
    if not count:
        raise ValueError(f"--nproc-per-node is {text!r}, which gives no ranks")
    return count


def run(args: argparse.Namespace) -> None:
    """Start the ranks that parsed arguments ask for, and wait. Raise if one fails.

    >>> from rushlight.distributed.run import get_args_parser, run
    >>> run(get_args_parser().parse_args(["--nnodes=2", "train.py"]))
    Traceback (most recent call last):
    NotImplementedError: --nnodes is 2. Ranks on several machines must be started by MPI...
    """
    if str(args.nnodes) not in ("1", "1:1"):
        raise NotImplementedError(f"--nnodes is {args.nnodes}. {ACROSS_MACHINES}")
    if args.max_restarts:
        raise NotImplementedError("ranks that fail are not restarted; leave out --max-restarts")
    script = args.training_script
    command = [script] if args.no_python else program_command(script, args.module)
    commands = []
    for rank in range(_count(str(args.nproc_per_node))):
        own = [] if getattr(args, "use_env", True) else [f"--local-rank={rank}"]
        commands.append([*command, *own, *args.training_script_args])
    launch(commands, args.master_addr, args.master_port)


def main(args: Sequence[str] | None = None) -> None:
    """Do `run` on a command line, and exit with the status of a rank that fails.

    >>> import sys
    >>> from rushlight.distributed.run import main
    >>> main(["--no-python", sys.executable, "-c", "import os; assert os.environ['RANK'] == '0'"])
    """
    with as_command():
        run(get_args_parser().parse_args(args))


def older_main() -> None:
    """Do `main` as `torch.distributed.launch` does."""
    parser = get_args_parser()
    parser.add_argument("--use-env", "--use_env", action="store_true", help="give no --local-rank")
    with as_command():
        run(parser.parse_args())
