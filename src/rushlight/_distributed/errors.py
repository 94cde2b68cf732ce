"""The errors that involve other ranks."""

from __future__ import annotations


class DistError(RuntimeError):
    """The base of the errors that involve other ranks.

    >>> issubclass(rushlight.distributed.DistError, RuntimeError)
    True
    """


class DistBackendError(DistError):
    """The ranks disagree about a call, or one of them has left or is too late.

    >>> issubclass(rushlight.distributed.DistBackendError, rushlight.distributed.DistError)
    True
    """


class DistNetworkError(DistError):
    """The place where the ranks are to meet is taken.

    >>> issubclass(rushlight.distributed.DistNetworkError, rushlight.distributed.DistError)
    True
    """


class DistStoreError(DistError):
    """A rank did not come to the meeting in time, or a key to a store.

    >>> issubclass(rushlight.distributed.DistStoreError, rushlight.distributed.DistError)
    True
    """
