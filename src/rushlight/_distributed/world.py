"""The default process group."""

from __future__ import annotations

import importlib.util


def is_available() -> bool:
    """Say whether mpi4py is installed, which comes with the extra `mpi`.

    >>> rushlight.distributed.is_available() in (True, False)
    True
    """
    return importlib.util.find_spec("mpi4py") is not None


def is_initialized() -> bool:
    """Say whether there is a default process group.

    >>> rushlight.distributed.is_initialized()
    False
    """
    return False
