"""Keeps object code between runs. Any failure here only means compiling again."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from .._core.settings import settings

MOST_BYTES = 256 << 20
_LARGEST_ENTRY = 32 << 20
_TRIM_ONE_IN = 1024  # Listing a full cache takes as long as compiling dozens of kernels.
_DIGEST_BYTES = hashlib.sha256().digest_size
# The folder may be one that the user keeps other things in, so only the names that `save` gives to
# whole and to unfinished entries are ever touched.
_OWN_NAME = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{16})?\.kernel")


def key_for(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _is_private(status: os.stat_result) -> bool:
    """Say whether only this user could have written a file, which is about to run as code."""
    return not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o22)


def _open_for_reading(name: str, flags: int) -> int:
    return os.open(name, flags | getattr(os, "O_NONBLOCK", 0))  # A pipe would wait for a writer.


def load(key: str) -> bytes | None:
    if (folder := settings.cache_dir) is None:
        return None
    path = folder / f"{key}.kernel"
    try:
        with open(path, "rb", opener=_open_for_reading) as file:
            status = os.fstat(file.fileno())
            if not (_is_private(status) and _DIGEST_BYTES < status.st_size <= _LARGEST_ENTRY):
                return None
            checksum, code = file.read(_DIGEST_BYTES), file.read()
    except OSError:
        return None
    if checksum != _checksum(key, code):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return code


def save(key: str, code: bytes) -> None:
    if (folder := settings.cache_dir) is None:
        return
    # Containers that share a folder often have the same process id.
    unfinished = folder / f"{key}.{os.urandom(8).hex()}.kernel"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(unfinished, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(_checksum(key, code) + code)
        unfinished.replace(folder / f"{key}.kernel")
        # Choosing by key spreads the trimming over processes, however short-lived each one is.
        if int(key[:4], 16) % _TRIM_ONE_IN == 0:
            trim(folder)
    except OSError:
        pass
    finally:
        with contextlib.suppress(OSError):
            unfinished.unlink()


def entries(folder: Path) -> Iterator[tuple[float, int, str]]:
    """Yield when each of the cache's own files was last used, its size and its name."""
    with os.scandir(folder) as listing:
        for entry in listing:
            if _OWN_NAME.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                with contextlib.suppress(OSError):  # Another process may be trimming too.
                    status = entry.stat(follow_symlinks=False)
                    yield status.st_mtime, status.st_size, entry.name


def trim(folder: Path) -> None:
    """Remove the kernels that were used longest ago, until the rest fit."""
    # A list of them all takes memory that Python is slow to give back, so first see if it is due.
    if sum(size for _, size, _ in entries(folder)) <= MOST_BYTES:
        return
    total = 0
    for _, size, name in sorted(entries(folder), reverse=True):
        total += size
        if total > MOST_BYTES:
            with contextlib.suppress(OSError):
                (folder / name).unlink()
