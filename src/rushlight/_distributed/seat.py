"""The program that `mpiexec` runs for each rank that was started without it. See `seating`.

It imports only the standard library, so that it starts at once.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from multiprocessing.connection import Client, Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any


def send(connection: Connection, message: Any, descriptors: Sequence[int] = ()) -> None:
    connection.send((message, len(descriptors)))
    for descriptor in descriptors:
        send_handle(connection, descriptor, None)


def receive(connection: Connection) -> tuple[Any, list[int]]:
    message, count = connection.recv()
    descriptors = [recv_handle(connection) for _ in range(count)]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return message, descriptors


def main(address: str) -> None:
    """Hand over what `mpiexec` gave this process, and stay until the ranks have ended."""
    with Client(address) as connection:
        link = [int(os.environ["PMI_FD"])] if "PMI_FD" in os.environ else []
        send(connection, dict(os.environ), link)
        _, lifelines = receive(connection)
    for lifeline in lifelines:
        os.read(lifeline, 1)


if __name__ == "__main__":
    main(sys.argv[1])
