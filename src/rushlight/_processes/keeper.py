"""Hands a file descriptor, over a local socket, to whoever shows its ticket.

As a script, it does that for a process that has exited, until the tickets have all been shown or
that process's parent has gone too. So it imports only the standard library.
"""

from __future__ import annotations

import contextlib
import json
import os
import selectors
import socket
import sys
from collections.abc import Callable

TICKET_BYTES = 16
_PATIENCE_SECONDS = 10  # With a caller who connects and then says nothing.
_POLL_SECONDS = 0.2


def has_caller(listener: socket.socket, timeout: float | None) -> bool:
    with selectors.PollSelector() as selector:
        selector.register(listener, selectors.EVENT_READ)
        return bool(selector.select(timeout))


def answer(listener: socket.socket, descriptor_for: Callable[[bytes], int]) -> bytes | None:
    """Serve one caller, and return the ticket that has been used up."""
    ticket = None
    with contextlib.suppress(OSError, KeyError), listener.accept()[0] as caller:
        caller.settimeout(_PATIENCE_SECONDS)
        ticket = caller.recv(TICKET_BYTES)
        socket.send_fds(caller, [b"\0"], [descriptor_for(ticket)])
    return ticket


def remove_address(listener: socket.socket) -> None:
    if isinstance(address := listener.getsockname(), str):  # Linux's have no file.
        os.unlink(address)


def _keep(listener: socket.socket, parent: int, descriptors: dict[bytes, int]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError, KeyboardInterrupt):
        while descriptors:
            os.kill(parent, 0)
            if has_caller(listener, _POLL_SECONDS):
                descriptors.pop(answer(listener, descriptors.__getitem__) or b"", None)
    remove_address(listener)


if __name__ == "__main__":
    _listener, _parent, _tickets = json.load(sys.stdin)
    _keep(socket.socket(fileno=_listener), _parent, {bytes.fromhex(t): d for t, d in _tickets})
