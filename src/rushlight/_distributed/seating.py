"""Makes one MPI job of processes on this machine that `mpiexec` did not start.

The ranks meet at a Unix socket of rank 0's. That one runs `mpiexec` on stand-ins (`seat.py`), and
passes each stand-in's variables and link to a rank, which starts MPI with them. The standard's own
way, `MPI_Comm_connect`, does not work between such processes in MPICH 5.

Each rank also holds a pipe open, its lifeline, so that the others can see that it has ended.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Client, Connection
from pathlib import Path
from typing import Any, NamedTuple

from . import seat
from .errors import DistError, DistNetworkError, DistStoreError
from .variables import ACROSS_MACHINES, without_launchers

_POLL_SECONDS = 0.01
_SECONDS_FOR_MPIEXEC = 120
# The ranks share a machine, so they need open no port. They may outnumber its cores.
_DEFAULTS = {
    "UCX_TLS": "self,sm",
    "OMPI_MCA_btl": "^tcp",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}
_launched: list[subprocess.Popen[bytes]] = []  # It outlives the ranks, so none can wait for it.


class Seat(NamedTuple):
    environment: dict[str, str]  # In which to start MPI.
    lifelines: list[int]  # By rank.


def find_mpiexec() -> str:
    """Prefer the `mpich` wheel's launcher for one machine, which listens on no port."""
    beside_python = sysconfig.get_path("scripts")
    for name, path in [("mpiexec.gforker", beside_python), ("mpiexec", beside_python)]:
        if found := shutil.which(name, path=path):
            return found
    if found := shutil.which("mpiexec"):
        return found
    raise FileNotFoundError("there is no mpiexec on the PATH; `pip install mpich` provides one")


def take_seat(place: str, rank: int, size: int, seconds: float) -> Seat:
    """Wait for the other ranks that name the same `place`."""
    if sys.platform == "win32":
        raise NotImplementedError("on Windows, start the ranks with mpiexec")
    address, environment = _address(place), _DEFAULTS | without_launchers(os.environ)
    lifeline, _held_for_life = os.pipe()
    if rank == 0:
        given, descriptors = _host(address, size, lifeline, environment, seconds)
    else:
        given, descriptors = _visit(address, rank, size, lifeline, seconds)
    if descriptors[size:]:
        given["PMI_FD"] = str(descriptors[size])
    return Seat(environment | given, descriptors[:size])


def unname_shared_memory() -> None:
    """Let MPICH's memory go when the ranks do. Only `MPI_Finalize` would remove its files."""
    with contextlib.suppress(FileNotFoundError):
        for path in re.findall(r"/dev/shm/mpich_\w+$", Path("/proc/self/maps").read_text(), re.M):
            Path(path).unlink(missing_ok=True)


def _address(place: str) -> str:
    folder = Path(tempfile.gettempdir(), f"rushlight-ranks-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if (status := folder.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"ranks meet in {folder}, so it must be this user's alone")
    return str(folder / hashlib.sha256(place.encode()).hexdigest()[:16])


def _visit(address: str, rank: int, size: int, lifeline: int, seconds: float) -> Any:
    deadline = time.monotonic() + seconds
    while (connection := _connection_to(address)) is None:
        if time.monotonic() > deadline:
            raise _lateness([0], seconds)
        time.sleep(_POLL_SECONDS)
    try:
        with connection:
            seat.send(connection, (rank, size), [lifeline])
            answer = seat.receive(connection)
    except (EOFError, OSError):
        raise DistStoreError("init_process_group: rank 0 gave up before all had met") from None
    os.close(lifeline)
    return answer


def _connection_to(address: str) -> Connection | None:
    try:
        return Client(address)
    except (FileNotFoundError, ConnectionRefusedError):
        return None


def _lateness(missing: list[int], seconds: float) -> DistStoreError:
    return DistStoreError(
        f"init_process_group: timed out after {seconds:g} seconds, waiting for ranks {missing} on "
        f"this machine. {ACROSS_MACHINES}"
    )


def _host(address: str, size: int, lifeline: int, environment: Any, seconds: float) -> Any:
    with contextlib.ExitStack() as stack:
        guests: dict[int, Connection] = {}
        lifelines = {0: lifeline}
        deadline = time.monotonic() + seconds

        def check_time() -> None:
            if time.monotonic() > deadline:
                raise _lateness(sorted({*range(size)} - {*lifelines}), seconds)

        for guest, (rank, claimed), (own,) in _callers(address, size - 1, check_time, stack):
            if claimed != size or rank in guests:
                raise DistError(
                    f"init_process_group: rank 0 has a world_size of {size} and has met ranks "
                    f"{sorted(guests)}, but another process claims to be rank {rank} of {claimed}"
                )
            guests[rank], lifelines[rank] = guest, own
        in_order = [lifelines[rank] for rank in range(size)]
        seats = _seats(f"{address}-seats", in_order, environment, stack)
        for rank, guest in guests.items():
            given, link = seats[rank]
            seat.send(guest, given, in_order + link)
            for descriptor in link:
                os.close(descriptor)
        return seats[0][0], in_order + seats[0][1]


def _seats(address: str, lifelines: list[int], environment: Any, stack: Any) -> dict[int, Any]:
    """Run `mpiexec`, and return for each rank the variables and the link that it gave."""
    program = [sys.executable, "-I", "-S", seat.__file__, address]
    command = [find_mpiexec(), "-n", str(len(lifelines)), *program]
    log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    deadline = time.monotonic() + _SECONDS_FOR_MPIEXEC
    streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
    _launched.clear()

    def check_mpiexec() -> None:
        if not _launched:  # The socket is listening now.
            process = subprocess.Popen(command, env=environment, start_new_session=True, **streams)
            _launched.append(process)
        if _launched[0].poll() is not None or time.monotonic() > deadline:
            _launched[0].terminate()
            log.seek(0)
            said = log.read().decode(errors="replace")
            raise DistError(f"init_process_group: {command[0]} could not start the job:\n{said}")

    seats = {}
    for connection, variables, link in _callers(address, len(lifelines), check_mpiexec, stack):
        seat.send(connection, None, lifelines)
        given = dict(variables.items() - environment.items())
        seats[int(given.get("PMI_RANK") or given["PMIX_RANK"])] = given, link
    return seats


def _callers(
    address: str, count: int, check: Callable[[], None], stack: contextlib.ExitStack[Any]
) -> Iterator[tuple[Connection, Any, list[int]]]:
    """Listen until this many have called, and give each with what it sent."""
    if (rival := _connection_to(address)) is not None:
        rival.close()
        raise DistNetworkError(
            "init_process_group: another rank 0 is already waiting at this address; give each job "
            "a MASTER_PORT of its own"
        )
    Path(address).unlink(missing_ok=True)
    listener = stack.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(address)
    stack.callback(Path(address).unlink, missing_ok=True)
    listener.listen(socket.SOMAXCONN)
    listener.settimeout(_POLL_SECONDS)
    while count:
        check()
        try:
            caller, _ = listener.accept()
            caller.setblocking(True)
            connection = stack.enter_context(Connection(caller.detach()))
            message, descriptors = seat.receive(connection)
        except (TimeoutError, EOFError):  # A rival hangs up at once.
            continue
        count -= 1
        yield connection, message, descriptors
