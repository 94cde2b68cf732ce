"""Stores of bytes by key, which processes can share before they have a group."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Iterator, MutableMapping, Sequence
from datetime import timedelta
from typing import IO

from .errors import DistStoreError

Table = MutableMapping[str, str]  # The values are bytes, read as Latin-1.

_POLL_SECONDS = 0.01


def _text(value: str | bytes) -> str:
    return (value.encode() if isinstance(value, str) else value).decode("latin-1")


def _lock_until_closed(file: IO[str]) -> None:
    if sys.platform == "win32":
        import msvcrt

        file.seek(0)
        while True:  # The form that blocks would try only once a second, and ten times.
            with contextlib.suppress(PermissionError):
                return msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            time.sleep(_POLL_SECONDS)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX)


class Store:
    """The base of the stores.

    >>> isinstance(rushlight.distributed.HashStore(), rushlight.distributed.Store)
    True
    """

    timeout = timedelta(minutes=5)
    _prefix = ""

    def _locked(self) -> contextlib.AbstractContextManager[Table]:
        raise NotImplementedError("Store is only a base class; use FileStore or HashStore")

    def _place(self) -> str:
        """Return the name under which the ranks that share it can meet."""
        raise ValueError(f"other processes cannot reach a {type(self).__name__}; use a FileStore")

    def set_timeout(self, timeout: timedelta) -> None:
        """Set how long `get` and `wait` wait.

        >>> import datetime
        >>> rushlight.distributed.HashStore().set_timeout(datetime.timedelta(seconds=1))
        """
        self.timeout = timeout

    def set(self, key: str, value: str | bytes) -> None:
        """Give a key a value.

        >>> rushlight.distributed.HashStore().set("step", "3")
        """
        with self._locked() as table:
            table[self._prefix + key] = _text(value)

    def get(self, key: str) -> bytes:
        """Wait until a key has a value, and return it.

        >>> store = rushlight.distributed.HashStore()
        >>> store.set("step", "3")
        >>> store.get("step")
        b'3'
        """
        return self._awaited([key], self.timeout)[0].encode("latin-1")

    def add(self, key: str, amount: int) -> int:
        """Add to a counter, which starts at 0, and return the sum.

        >>> rushlight.distributed.HashStore().add("arrivals", 1)
        1
        """
        with self._locked() as table:
            total = int(table.get(self._prefix + key, 0)) + amount
            table[self._prefix + key] = str(total)
        return total

    def compare_set(self, key: str, expected: str | bytes, desired: str | bytes) -> bytes:
        """Set a key if it has the expected value, which is "" for none. Return what it has then.

        >>> rushlight.distributed.HashStore().compare_set("leader", "", "me")
        b'me'
        """
        with self._locked() as table:
            if table.get(self._prefix + key, "") == _text(expected):
                table[self._prefix + key] = _text(desired)
            return table.get(self._prefix + key, _text(expected)).encode("latin-1")

    def check(self, keys: Sequence[str]) -> bool:
        """Say whether all these keys have values.

        >>> rushlight.distributed.HashStore().check(["step"])
        False
        """
        with self._locked() as table:
            return all([self._prefix + key in table for key in keys])

    def wait(self, keys: Sequence[str], timeout: timedelta | None = None) -> None:
        """Wait until all these keys have values.

        >>> rushlight.distributed.HashStore().wait([])
        """
        self._awaited(keys, timeout or self.timeout)

    def _awaited(self, keys: Sequence[str], timeout: timedelta) -> list[str]:
        deadline = time.monotonic() + timeout.total_seconds()
        while True:
            with self._locked() as table, contextlib.suppress(KeyError):
                return [table[self._prefix + key] for key in keys]
            if time.monotonic() > deadline:
                raise DistStoreError(f"timed out after {timeout}, waiting for the keys {keys}")
            time.sleep(_POLL_SECONDS)

    def delete_key(self, key: str) -> bool:
        """Remove a key, and say whether it was there.

        >>> rushlight.distributed.HashStore().delete_key("step")
        False
        """
        with self._locked() as table:
            return table.pop(self._prefix + key, None) is not None

    def num_keys(self) -> int:
        """Return how many keys have values.

        >>> rushlight.distributed.HashStore().num_keys()
        0
        """
        with self._locked() as table:
            return len(table)


class HashStore(Store):
    """A store for the threads of one process.

    >>> rushlight.distributed.HashStore().add("arrivals", 2)
    2
    """

    def __init__(self) -> None:
        self._table: Table = {}
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def _locked(self) -> Iterator[Table]:
        with self._lock:
            yield self._table


class FileStore(Store):
    """A store in a file, for the processes that name it. The file is the caller's to remove.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     rushlight.distributed.FileStore(f"{folder}/store", 2).add("arrivals", 1)
    1
    """

    def __init__(self, file_name: str, world_size: int = -1) -> None:
        self.path = os.fspath(file_name)

    def _place(self) -> str:
        return os.path.realpath(self.path)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[Table]:
        with open(self.path, "a+") as file:
            _lock_until_closed(file)
            file.seek(0)
            before = json.loads(file.read() or "{}")
            yield (table := dict(before))
            if table != before:
                file.truncate(0)
                json.dump(table, file)


class PrefixStore(Store):
    """A view of another store that puts a prefix on each key.

    >>> store = rushlight.distributed.HashStore()
    >>> rushlight.distributed.PrefixStore("job", store).set("step", "3")
    >>> store.get("job/step")
    b'3'
    """

    def __init__(self, prefix: str, store: Store) -> None:
        self.underlying_store, self._prefix = store, f"{store._prefix}{prefix}/"
        self.timeout = store.timeout

    def _locked(self) -> contextlib.AbstractContextManager[Table]:
        return self.underlying_store._locked()

    def _place(self) -> str:
        return f"{self.underlying_store._place()}:{self._prefix}"
