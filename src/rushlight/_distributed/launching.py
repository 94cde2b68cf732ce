"""Starts a program's ranks on this machine, as `torchrun` does, and ends them together."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator, Sequence

from .._core.extras import require
from .._core.resources import usable_cores
from . import job as jobs
from .variables import (
    ACROSS_MACHINES,
    LOOPBACK,
    OWNER,
    USUAL_PORT,
    launched_size,
    torchrun_variables,
)

_POLL_SECONDS = 0.02
_SECONDS_TO_TERMINATE = 10


class ChildFailedError(Exception):
    """A rank that was launched has failed. `status` is its exit status, as a shell gives it."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class SignalException(Exception):
    """The launcher got the signal `sigval`, and has ended its ranks."""

    def __init__(self, msg: str, sigval: int) -> None:
        super().__init__(msg)
        self.sigval = sigval


def program_command(target: str, is_module: bool) -> list[str]:
    return [sys.executable, "-m", "rushlight", "run", "-m" if is_module else "--", target]


def launch(commands: Sequence[list[str]], address: str | None, port: object) -> None:
    """Run each rank's command. If one fails, end the others and raise."""
    if (count := len(commands)) > 1:
        require("mpi4py", "mpi")
    if launched_size() > 1:
        raise ValueError(f"this process is already one of several ranks. {ACROSS_MACHINES}")
    threads = str(max(1, usable_cores() // count))
    common = {"RUSHLIGHT_NUM_THREADS": threads, "OMP_NUM_THREADS": threads, **os.environ}
    common["MASTER_ADDR"] = address or os.environ.get("MASTER_ADDR", LOOPBACK)
    common["MASTER_PORT"] = str(port or os.environ.get("MASTER_PORT", USUAL_PORT))
    common[OWNER] = str(os.getpid())
    machines, run = [list(range(count))], uuid.uuid4().hex
    ranks: list[subprocess.Popen[bytes]] = []
    with _signals_noted() as signals:
        try:
            for rank, command in enumerate(commands):
                environment = common | torchrun_variables(rank, machines, run)
                ranks.append(subprocess.Popen(command, env=environment))
            _watch(ranks, signals)
        finally:
            _end(ranks, signals[0] if signals else signal.SIGTERM)


@contextlib.contextmanager
def _signals_noted() -> Iterator[list[int]]:
    noted: list[int] = []
    kinds = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    kinds = [kind for kind in kinds if signal.getsignal(kind) != signal.SIG_IGN]  # As by `nohup`.
    before = [signal.signal(kind, lambda number, _: noted.append(number)) for kind in kinds]
    try:
        yield noted
    finally:
        for kind, handler in zip(kinds, before, strict=True):
            signal.signal(kind, handler)


def _watch(ranks: list[subprocess.Popen[bytes]], signals: list[int]) -> None:
    while True:
        codes = [process.poll() for process in ranks]
        if signals:
            raise SignalException(f"got {signal.Signals(signals[0]).name}", signals[0])
        for rank, code in enumerate(codes):
            if code:
                how = f"exit code {code}" if code > 0 else f"signal {signal.Signals(-code).name}"
                message = f"rank {rank} (process {ranks[rank].pid}) ended with {how}"
                status = code if code > 0 else 128 - code
                raise ChildFailedError(f"{message}, which ends the job", status)
        if None not in codes:
            return
        time.sleep(_POLL_SECONDS)


def _end(ranks: list[subprocess.Popen[bytes]], first_signal: int) -> None:
    if first_signal == signal.SIGINT:  # From a terminal, the ranks have had it too.
        _wait(ranks, 1)
    for process in ranks:
        process.send_signal(first_signal)
    _wait(ranks, _SECONDS_TO_TERMINATE)
    for process in ranks:
        process.kill()
        process.wait()


def _wait(ranks: list[subprocess.Popen[bytes]], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while None in [process.poll() for process in ranks] and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


@contextlib.contextmanager
def as_command() -> Iterator[None]:
    """Turn the failure of a `launch` into one line and an exit status."""
    try:
        yield
    except ChildFailedError as error:
        print(f"rushlight: {error}", file=sys.stderr)
        sys.exit(error.status)
    except SignalException as error:
        sys.exit(128 + error.sigval)
    except (ModuleNotFoundError, NotImplementedError, ValueError) as error:
        sys.exit(f"rushlight: cannot start the ranks: {error}")


@contextlib.contextmanager
def as_rank() -> Iterator[None]:
    """Run a program as a rank that `mpiexec` or `srun` started. If it fails, so does the job."""
    try:
        job = jobs.launched_job()
    except (ModuleNotFoundError, RuntimeError) as error:  # The copies may be meant to be separate.
        print(f"rushlight: each process runs alone, and not as a rank: {error}", file=sys.stderr)
        job = None
    try:
        yield
    except SystemExit as error:
        if job is not None and error.code:
            job.status = error
        raise
