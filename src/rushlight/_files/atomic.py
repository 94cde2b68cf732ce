"""Replaces a file all at once, or not at all."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Iterator
from typing import IO

from .mapping import before_removing

_OWN_FILES = "/proc/self/fd"


def check_absent(path: str) -> None:
    if os.path.lexists(path):
        raise FileExistsError(errno.EEXIST, "The file exists, and overwrite is False", path)


@contextlib.contextmanager
def replacing(path: str, overwrite: bool = True) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of `path` if the block ends well."""
    if not overwrite:
        check_absent(path)
    try:
        old = os.stat(path) if os.path.exists(path) else None
        is_special = old is not None and not stat.S_ISREG(old.st_mode)
        if is_special or path.endswith(os.sep):  # A device or a pipe cannot be replaced.
            with open(path, "wb") as file:
                yield file
            return
        if old is not None and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with _through_temporary(os.path.realpath(path), old, overwrite) as file:
            yield file
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, path) from None


@contextlib.contextmanager
def _through_temporary(
    target: str, old: os.stat_result | None, overwrite: bool
) -> Iterator[IO[bytes]]:
    folder = os.path.dirname(target)
    temporary = os.path.join(folder, f".rushlight-{os.urandom(8).hex()}.tmp")
    is_nameless = _can_name_later(temporary)
    try:
        with _open_nameless(folder) if is_nameless else open(temporary, "xb") as file:
            if old is not None:
                _copy_access(old, file.fileno())
            yield file
            file.flush()
            os.fsync(file.fileno())
            if is_nameless:
                _give_name(file, temporary)
        if overwrite:
            before_removing(target)
            os.replace(temporary, target)
        else:
            _rename_if_absent(temporary, target)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
    with contextlib.suppress(OSError), _opened_folder(folder) as descriptor:
        os.fsync(descriptor)


def _open_nameless(folder: str) -> IO[bytes]:
    """Open a file that vanishes if the process is killed."""
    return open(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")


def _give_name(file: IO[bytes], path: str) -> None:
    with _opened_folder(_OWN_FILES) as descriptor:
        os.link(str(file.fileno()), path, src_dir_fd=descriptor, follow_symlinks=True)


def _can_name_later(path: str) -> bool:
    """Try it with an empty file, since finding out after a long save would be too late."""
    try:
        with _open_nameless(os.path.dirname(path)) as file:
            _give_name(file, path)
    except (AttributeError, OSError):
        return False
    os.unlink(path)
    return True


@contextlib.contextmanager
def _opened_folder(folder: str) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _copy_access(old: os.stat_result, descriptor: int) -> None:
    """Keep the group, the owner and the mode, as far as the system allows."""
    if sys.platform == "win32":  # A new file takes its folder's rules.
        return
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with contextlib.suppress(OSError):
            os.fchown(descriptor, owner, group)
    with contextlib.suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


def _rename_if_absent(temporary: str, target: str) -> None:
    try:
        os.link(temporary, target)  # Unlike a rename, it fails if another save got there first.
    except OSError:
        check_absent(target)
        os.replace(temporary, target)  # The file system has no links.
