"""How `multiprocessing` pickles a tensor: as a view of memory that both processes map."""

from __future__ import annotations

import pickle
from multiprocessing.reduction import ForkingPickler
from typing import TYPE_CHECKING, Any

from .._core.device import CPU
from .._ops.storage import interprocess, pickling
from .._ops.storage.storages import UntypedStorage, untyped
from .._prims import bytes_of, is_quantized
from .._tensor import Tensor

if TYPE_CHECKING:
    from .tickets import Ticket

_STRATEGIES = ("file_descriptor", "file_system")
_strategy = ["file_descriptor"]


def reduce_tensor(tensor: Tensor) -> tuple[Any, ...]:
    """Take a tensor apart, as a view of the whole of its storage.

    >>> x = rushlight.zeros(100_000)[:2]
    >>> rebuild, arguments = rushlight.multiprocessing.reductions.reduce_tensor(x)
    >>> rebuild(*arguments).is_set_to(x)
    True
    """
    check_sendable(tensor)
    token = pickling.keeps_whole_storages.set(True)
    try:
        parts: Any = tensor.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    finally:
        pickling.keeps_whole_storages.reset(token)
    return parts[:2] if len(parts) == 3 and parts[2] is None else parts  # type: ignore[no-any-return]


def check_sendable(tensor: Tensor) -> None:
    if tensor.requires_grad and not tensor.is_leaf:
        raise RuntimeError(
            "a non-leaf tensor that requires gradients cannot go to another process, since its "
            "history would stay behind; detach() it first"
        )


def is_plain(storage: UntypedStorage) -> bool:
    """Say whether a storage is some bytes on the host. A quantized one is pickled as such parts."""
    raw = bytes_of(storage._storage)
    return raw.device is CPU and storage.nbytes() > 0 and not is_quantized(raw)


def reduce_storage(storage: UntypedStorage) -> tuple[Any, ...]:
    """Move a storage to shared memory, and return the call that finds it, once, in any process.

    >>> storage = rushlight.zeros(2).untyped_storage()
    >>> rebuild, arguments = rushlight.multiprocessing.reductions.reduce_storage(storage)
    >>> rebuild(*arguments) is storage
    True
    """
    from . import tickets  # This module loads while `multiprocessing` does, and that one cannot.

    if not is_plain(storage):
        return storage.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    segment = interprocess.shared_segment(storage._storage)
    return _claim_storage, (tickets.issue(segment), storage.nbytes())


def _claim_storage(ticket: Ticket, nbytes: int) -> UntypedStorage:
    cell = interprocess.known_storage(ticket.key)
    if cell is None:
        return untyped(interprocess.storage_over(ticket.claim(), nbytes))
    ticket.cancel()
    return untyped(cell)


def _register(kind: type[Tensor]) -> None:
    ForkingPickler.register(kind, reduce_tensor)
    for subclass in kind.__subclasses__():
        _register(subclass)


def init_reductions() -> None:
    """Make `multiprocessing` share the tensors that it sends. Importing Rushlight sees to this.

    >>> rushlight.multiprocessing.init_reductions()
    """
    ForkingPickler.register(UntypedStorage, reduce_storage)
    pickling.subclass_watchers.add(_register)
    _register(Tensor)


def get_all_sharing_strategies() -> set[str]:
    """Return the names that `set_sharing_strategy` takes.

    >>> sorted(rushlight.multiprocessing.get_all_sharing_strategies())
    ['file_descriptor', 'file_system']
    """
    return set(_STRATEGIES)


def get_sharing_strategy() -> str:
    """Return the name that `set_sharing_strategy` was last given.

    >>> rushlight.multiprocessing.get_sharing_strategy()
    'file_descriptor'
    """
    return _strategy[0]


def set_sharing_strategy(new_strategy: str) -> None:
    """Name a strategy. Both share memory in one way, which raises the limit on open files itself.

    >>> rushlight.multiprocessing.set_sharing_strategy("file_descriptor")
    """
    if new_strategy not in _STRATEGIES:
        raise AssertionError(
            f"set_sharing_strategy: {new_strategy!r} is not one of {', '.join(_STRATEGIES)}"
        )
    _strategy[0] = new_strategy
