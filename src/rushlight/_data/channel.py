"""The connection between a loader and one worker."""

from __future__ import annotations

import contextlib
import os
import pickle
import socket
import sys
from collections.abc import Sequence
from multiprocessing.connection import Connection
from multiprocessing.context import get_spawning_popen
from typing import Any

from .._core.segments import Segment
from .._processes import tickets


def for_child(connection: Connection) -> Any:
    """Return what gives a connection to a process that is starting, and closes if that one dies."""
    return _HandedOver(connection) if sys.platform == "win32" else connection


class _HandedOver:
    """Pickled as usual, a Windows pipe stays open here until the child comes to take it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def __reduce__(self) -> tuple[Any, ...]:
        child: Any = get_spawning_popen()
        return type(self._connection), (child.duplicate_for_child(self._connection.fileno()),)


class Channel:
    """Carries messages with segments attached. One thread may send while another receives.

    Descriptors travel in the socket, so taking one never has to wait for a busy sender.
    """

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        if sys.platform != "win32":
            self._socket = socket.socket(fileno=os.dup(connection.fileno()))
            self._socket.settimeout(None)  # The program may have set a default.

    def send(self, message: Any, segments: Sequence[Segment] = ()) -> None:
        if sys.platform == "win32":
            issued = [tickets.issue(segment, outlives_sender=False) for segment in segments]
            self.connection.send_bytes(pickle.dumps((message, issued)))
            return
        labels = [(segment.key, segment.nbytes) for segment in segments]
        self.connection.send_bytes(pickle.dumps((message, labels)))
        for segment in segments:
            socket.send_fds(self._socket, [b"\0"], [segment.descriptor])

    def receive(self) -> tuple[Any, list[Segment]]:
        message, labels = pickle.loads(self.connection.recv_bytes())
        if sys.platform == "win32":
            return message, [ticket.claim() for ticket in labels]
        return message, [
            Segment(key, nbytes, tickets.receive_descriptor(self._socket)) for key, nbytes in labels
        ]

    def hang_up(self) -> None:
        """Let the other end know, even if a fork has copied this one."""
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.connection.close()
        if sys.platform != "win32":
            self._socket.close()
