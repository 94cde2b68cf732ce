"""Gets a segment to whichever process unpickles a ticket for it.

A pickle cannot hold a descriptor, so the sender holds the segment until a thread hands it over.
The standard library's way to do that is slower, and loses what is unclaimed when the sender exits.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from multiprocessing.context import get_spawning_popen
from multiprocessing.process import parent_process
from typing import Any, NamedTuple

from .._core.segments import OUT_OF_FILES, Segment
from . import keeper

_LAST_CALL_SECONDS = 0.05  # A receiver that is waiting takes less, and starting a keeper more.


def receive_descriptor(connection: socket.socket) -> int:
    mark, descriptors, _, _ = socket.recv_fds(connection, 1, 1)
    if not mark:
        raise EOFError
    if not descriptors:
        raise RuntimeError(f"cannot receive shared memory: {OUT_OF_FILES}")
    os.set_inheritable(descriptors[0], False)
    return descriptors[0]


class _SocketTicket(NamedTuple):
    key: str
    nbytes: int
    address: str
    secret: bytes

    def _descriptor(self) -> int:
        with socket.socket(socket.AF_UNIX) as office:
            office.settimeout(None)
            office.connect(self.address)
            office.sendall(self.secret)
            return receive_descriptor(office)

    def claim(self) -> Segment:
        try:
            return Segment(self.key, self.nbytes, self._descriptor())
        except (ConnectionError, FileNotFoundError, EOFError):
            raise RuntimeError(
                "cannot receive a tensor's shared memory: its sender was killed or is on another "
                "machine, or it has been received already"
            ) from None

    def cancel(self) -> None:
        with contextlib.suppress(ConnectionError, FileNotFoundError, EOFError):
            os.close(self._descriptor())


class _HandleTicket(NamedTuple):
    """On Windows, a handle in the sender, or its parent, keeps the segment until it is taken."""

    key: str
    nbytes: int
    handle: Any

    def claim(self) -> Segment:
        held = self.handle.detach()
        try:
            return Segment(self.key, self.nbytes)
        finally:
            sys.modules["_winapi"].CloseHandle(held)

    def cancel(self) -> None:
        self.claim()


Ticket = _SocketTicket | _HandleTicket


class _Office:
    """This process's unclaimed segments, and the socket at which they are claimed."""

    def __init__(self) -> None:
        name = f"rushlight-{os.urandom(8).hex()}"
        is_linux = sys.platform == "linux"
        self._address = f"\0{name}" if is_linux else os.path.join(tempfile.gettempdir(), name)
        self._segments: dict[bytes, Segment] = {}
        self._serving = threading.Lock()
        self._keeper: subprocess.Popen[bytes] | None = None
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self._address)
        self._listener.listen(socket.SOMAXCONN)
        self._listener.setblocking(False)
        threading.Thread(target=self._serve, name="rushlight-tickets", daemon=True).start()

    def issue(self, segment: Segment) -> _SocketTicket:
        secret = os.urandom(keeper.TICKET_BYTES)
        self._segments[secret] = segment
        if (child := get_spawning_popen()) is not None:  # It may fail before it claims anything.
            weakref.finalize(child, self._segments.pop, secret, None).atexit = False
        return _SocketTicket(segment.key, segment.nbytes, self._address, secret)

    def _serve(self) -> None:
        while keeper.has_caller(self._listener, None):
            with self._serving:
                used = keeper.answer(self._listener, lambda each: self._segments[each].descriptor)
                self._segments.pop(used or b"", None)

    def abandon(self) -> None:
        """Let go of a fork's copies of the descriptors."""
        self._listener.close()
        self._segments.clear()

    def close(self) -> None:
        """Serve no more. A child leaves what is unclaimed with a process of its own."""
        parent, deadline = parent_process(), time.monotonic() + _LAST_CALL_SECONDS
        while parent and self._segments and time.monotonic() < deadline:
            time.sleep(0.001)
        self._serving.acquire()
        if not (parent and self._segments):
            keeper.remove_address(self._listener)
            return
        tickets = [(secret.hex(), each.descriptor) for secret, each in self._segments.items()]
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", keeper.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[self._listener.fileno(), *[descriptor for _, descriptor in tickets]],
        )
        assert self._keeper.stdin is not None
        with self._keeper.stdin as orders:
            orders.write(json.dumps([self._listener.fileno(), parent.pid, tickets]).encode())


_offices: list[_Office] = []  # This process's, once it has sent a tensor.
_opening: Any = threading.RLock()


def issue(segment: Segment, *, outlives_sender: bool = True) -> Ticket:
    if sys.platform == "win32":
        import _winapi
        from multiprocessing.reduction import DupHandle

        parent = parent_process() if outlives_sender else None
        holder = parent.pid if parent and parent.is_alive() else os.getpid()
        handle = _winapi.OpenFileMapping(_winapi.FILE_MAP_READ, False, segment.key)
        try:
            return _HandleTicket(
                segment.key, segment.nbytes, DupHandle(handle, _winapi.FILE_MAP_READ, holder)
            )
        finally:
            _winapi.CloseHandle(handle)
    with _opening:
        _offices[:] = _offices or [_Office()]
    return _offices[0].issue(segment)


def close_office() -> None:
    if _offices:
        _offices.pop().close()


def _after_fork_in_child() -> None:
    _opening._at_fork_reinit()
    if _offices:
        _offices.pop().abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
