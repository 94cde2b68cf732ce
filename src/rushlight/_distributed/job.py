"""This process's part in an MPI job: starting MPI, seeing who has left, and leaving."""

from __future__ import annotations

import atexit
import importlib.util
import math
import multiprocessing.util
import os
import select
import socket
import sys
import time
import uuid
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any

from .._core.extras import require
from .._core.resources import quota_cores, usable_cores
from .._core.settings import settings
from . import variables, work
from .errors import DistError

GOODBYE = 0  # Its tag, on `notes`.
_SECONDS_IN_FLIGHT = 1.0  # What a rank sent before it left has arrived by then.
_SECONDS_TO_SETTLE = 5.0


@cache
def is_available() -> bool:
    """Say whether mpi4py is installed, which comes with the extra `mpi`.

    >>> rushlight.distributed.is_available() in (True, False)
    True
    """
    return importlib.util.find_spec("mpi4py") is not None


class Job:
    """With `lifelines`, its ranks were seated. Otherwise `mpiexec` or `srun` started them."""

    def __init__(self, mpi: Any, lifelines: list[int]) -> None:
        self.mpi, self.pid = mpi, os.getpid()
        self.notes, self.payloads = mpi.COMM_WORLD.Dup(), mpi.COMM_WORLD.Dup()
        self.rank: int = self.notes.Get_rank()
        self.size: int = self.notes.Get_size()
        self.channels: Counter[tuple[int, ...]] = Counter()  # How many, for each list of ranks.
        self.finished: Counter[str] = Counter()  # How many collectives, on each channel.
        self.messages = 0  # How many it has sent.
        self.status: object = 0  # What it will exit with, where that is known.
        self._lifelines = lifelines
        self._left_at: dict[int, float] = {}
        self._goodbyes: dict[int, Counter[str]] = {}  # What those ranks had `finished`.
        self._has_left = False
        self._survey()
        atexit.register(self._leave)
        if multiprocessing.parent_process():  # After a fork, that runs no `atexit` handlers.
            multiprocessing.util.Finalize(None, self._leave, exitpriority=0)

    def _survey(self) -> None:
        """Find out who shares this machine, and take a share of its cores."""
        local = self.notes.Split_type(self.mpi.COMM_TYPE_SHARED, key=self.rank)
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
        ranks, their_cores = zip(*local.allgather((self.rank, cores)), strict=True)
        local.Free()
        if not os.environ.get("RUSHLIGHT_NUM_THREADS") and settings.threads == usable_cores():
            rivals = sum([not cores.isdisjoint(each) for each in their_cores])
            share = min(usable_cores() / rivals, quota_cores() / len(ranks))
            settings.threads = max(1, math.floor(share))
        if self._lifelines:
            return
        machines = [list(each) for each in sorted(set(self.notes.allgather(ranks)))]
        host, run = self.notes.bcast((socket.gethostname(), uuid.uuid4().hex))
        os.environ.update(variables.torchrun_variables(self.rank, machines, run))
        os.environ.setdefault("MASTER_ADDR", host if machines[1:] else variables.LOOPBACK)
        os.environ.setdefault("MASTER_PORT", variables.USUAL_PORT)
        os.environ.setdefault("OMP_NUM_THREADS", str(settings.threads))

    def deserters(self, ranks: Iterable[int], channel: str | None = None) -> list[int]:
        """Return those that have ended: if given a channel, before its current collective."""
        self._listen()
        long_ago = time.monotonic() - _SECONDS_IN_FLIGHT
        gone = [rank for rank in ranks if self._left_at.get(rank, math.inf) < long_ago]
        if channel is None:
            return gone
        done = self.finished[channel]
        return [rank for rank in gone if self._goodbyes.get(rank, Counter())[channel] <= done]

    def _listen(self) -> None:
        status = self.mpi.Status()
        while message := self.notes.improbe(tag=GOODBYE, status=status):
            self._goodbyes[status.Get_source()] = message.recv()
        ended: Iterable[int] = self._goodbyes
        if self._lifelines:
            watcher = select.poll()
            for lifeline in self._lifelines:
                watcher.register(lifeline)
            ended = [self._lifelines.index(lifeline) for lifeline, _ in watcher.poll(0)]
        for rank in ended:
            self._left_at.setdefault(rank, time.monotonic())

    def _leave(self) -> None:
        """Tell the others, so that none waits for this rank in vain."""
        if self._has_left or self.pid != os.getpid() or self.mpi.Is_finalized():
            return
        self._has_left = True
        if status := self.status or getattr(sys, "last_value", None):
            if not self._lifelines:  # MPI's own ending would wait for the others.
                print(f"rushlight: rank {self.rank} failed, which ends the job", file=sys.stderr)
                require("mpi4py.run", "mpi").set_abort_status(status)
            return
        work.settle(_SECONDS_TO_SETTLE)
        others = [rank for rank in range(self.size) if rank != self.rank]
        goodbyes = [self.notes.isend(self.finished, rank, GOODBYE) for rank in others]
        deadline = time.monotonic() + _SECONDS_IN_FLIGHT
        while not self.mpi.Request.Testall(goodbyes) and time.monotonic() < deadline:
            time.sleep(0.001)
        while not self._lifelines and len(self._goodbyes) < len(others):  # MPI itself would spin.
            time.sleep(0.005)
            self._listen()


_jobs: list[Job] = []


def launched_job() -> Job:
    """Return the job that `mpiexec` or `srun` started. The first call waits for all its ranks."""
    if not _jobs:
        mpi, size = _start_mpi(), variables.launched_size()
        if mpi.COMM_WORLD.Get_size() != size:
            raise DistError(
                f"the launcher started {size} processes, but {mpi.get_vendor()[0]} finds "
                f"{mpi.COMM_WORLD.Get_size()}. Use the mpiexec that came with that library, or "
                "give srun --mpi=pmi2 for MPICH or --mpi=pmix for Open MPI."
            )
        os.environ[variables.OWNER] = str(os.getpid())
        _jobs.append(Job(mpi, []))
    return _jobs[0]


def job_of(place: str, rank: int, size: int, seconds: float) -> Job:
    """Return the job in which this process is a certain rank. If there is none, meet the others."""
    if _jobs and _jobs[0].pid == os.getpid():
        job = _jobs[0]
    elif variables.launched_size() > 1:
        job = launched_job()
    else:
        _jobs[:] = [job := _seated_job(place, rank, size, seconds)]
    if (job.rank, job.size) != (rank, size):
        raise ValueError(
            f"init_process_group: asked to be rank {rank} of {size}, but MPI made this process "
            f"rank {job.rank} of {job.size}, which it stays for life; use new_group for fewer"
        )
    return job


def _start_mpi() -> Any:
    try:
        return require("mpi4py.MPI", "mpi")
    except RuntimeError as error:
        error.add_note("`pip install mpich` provides an MPI library.")
        raise


def _seated_job(place: str, rank: int, size: int, seconds: float) -> Job:
    mpi4py = require("mpi4py", "mpi")
    script = os.path.basename(sys.argv[0]) if sys.argv[0].endswith(".py") else "SCRIPT"
    if os.name != "posix":
        raise DistError(
            f"on this system, start ranks with `mpiexec -n {size} rushlight run {script}`"
        )
    if "mpi4py.MPI" in sys.modules:
        raise DistError(
            "init_process_group: this process started MPI by itself, as Lightning's Trainer does, "
            f"so it cannot join others now. Start the ranks with `rushlight run --nproc {size} "
            f"{script}`."
        )
    from .seating import take_seat, unname_shared_memory

    environment, lifelines = take_seat(place, rank, size, seconds)
    mpi4py.rc.finalize = False  # That would wait for every rank, even one that has died.
    own = dict(os.environ)
    try:
        _set_environment(environment)
        job = Job(_start_mpi(), lifelines)
    finally:
        _set_environment(own)
    unname_shared_memory()  # Every rank has mapped it by now.
    return job


def _set_environment(wanted: dict[str, str]) -> None:
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update(wanted.items() - os.environ.items())
