"""Lets a framework that hosts this process, such as Dask, learn that it is handling tensors."""

from __future__ import annotations

from collections.abc import Callable


class Hosting:
    def __init__(self) -> None:
        self.watchers: list[Callable[[], None]] = []
        # A worker's incoming buffers are nobody else's, but that cannot be seen from a buffer. A
        # copy is private memory, on which chains fuse.
        self.copies_buffers = False

    def notice_tensors(self) -> None:
        for watcher in self.watchers:
            watcher()


hosting = Hosting()
