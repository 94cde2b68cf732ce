"""Choosing how the tensors that ops save are kept until the backward pass."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .._history import edges
from .._lazy.state import call_user, current
from .._prims import Tensor
from .modes import no_grad


class _Ban(threading.local):
    message: str | None = None


_ban = _Ban()


class Packing:
    """A thread's innermost pair of hooks. The core calls `pack_all` with what a node saves."""

    def __init__(self, pack: Callable[[Tensor], Any], unpack: Callable[[Any], Tensor]) -> None:
        self._pack, self._unpack, self.outer = pack, unpack, current().saved_hooks

    def pack_all(self, tensors: list[Any]) -> tuple[list[Any], Callable[[Any], Any]]:
        """Return what stands for each tensor, or each None, and the function that undoes that."""
        with no_grad():
            packed = [None if each is None else [self._packed(each)] for each in tensors]
        return packed, self._unpacked

    def _packed(self, tensor: Tensor) -> Any:
        counter = edges.counter_of(tensor)
        version, packed = counter.version, call_user(self._pack, tensor)
        if counter.version != version:
            raise RuntimeError(
                "A saved tensor pack hook is modifying its input in place, which ops still use"
            )
        return packed

    def _unpacked(self, packed: list[Any] | None) -> Tensor | None:
        if packed is None:
            return None
        if not isinstance(tensor := call_user(self._unpack, *packed), Tensor):
            raise TypeError(
                "Output of saved tensor unpack_hook expected to be a Tensor but got result of type "
                f"{type(tensor).__name__}"
            )
        return tensor


class saved_tensors_hooks:
    """A block whose ops keep `pack_hook(tensor)`, and get the tensor back from `unpack_hook`.

    Only the innermost block's hooks run. Changes to a packed tensor are not noticed.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> from rushlight.autograd.graph import saved_tensors_hooks
    >>> with saved_tensors_hooks(rushlight.Tensor.tolist, rushlight.tensor):
    ...     y = x * x
    >>> rushlight.autograd.grad(y, x)
    (tensor(6.),)
    """

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    def __enter__(self) -> None:
        if _ban.message is not None:
            raise RuntimeError(_ban.message)
        current().saved_hooks = Packing(self.pack_hook, self.unpack_hook)

    def __exit__(self, *error: object) -> None:
        context = current()
        context.saved_hooks = context.saved_hooks.outer


class save_on_cpu(saved_tensors_hooks):
    """A block whose ops keep what they save in the host's memory, to spare a GPU's.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> with rushlight.autograd.graph.save_on_cpu():
    ...     y = x * x
    >>> rushlight.autograd.grad(y, x)
    (tensor(6.),)
    """

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        def pack(tensor: Tensor) -> tuple[Tensor, Any]:
            home = tensor.device
            return tensor.to("cpu" if home.type == device_type else home, None, pin_memory), home

        super().__init__(pack, lambda packed: packed[0].to(packed[1], None, pin_memory))


@contextmanager
def allow_mutation_on_saved_tensors() -> Iterator[None]:
    """A block whose ops save copies, so that their tensors may be changed afterwards.

    >>> x = rushlight.tensor(0.0, requires_grad=True)
    >>> with rushlight.autograd.graph.allow_mutation_on_saved_tensors():
    ...     rushlight.autograd.grad(x.exp().mul_(2), x)
    (tensor(2.),)
    """
    with saved_tensors_hooks(lambda tensor: tensor.clone(), lambda copy: copy):
        yield


@contextmanager
def disable_saved_tensors_hooks(error_message: str) -> Iterator[None]:
    """A block that raises this message if hooks for saved tensors are on, or are turned on.

    >>> with rushlight.autograd.graph.disable_saved_tensors_hooks("not here"):
    ...     with rushlight.autograd.graph.save_on_cpu():
    ...         pass
    Traceback (most recent call last):
    RuntimeError: not here
    """
    if current().saved_hooks is not None:
        raise RuntimeError(error_message)
    outer = _ban.message
    try:
        _ban.message = error_message
        yield
    finally:
        _ban.message = outer


def increment_version(tensor: Tensor | Iterable[Tensor]) -> None:
    """Say that outside code has written to some tensors, so that what saved them will raise.

    >>> x = rushlight.zeros(2)
    >>> rushlight.autograd.graph.increment_version(x)
    >>> x._version
    1
    """
    for each in [tensor] if isinstance(tensor, Tensor) else tensor:
        edges.counter_of(each).version += 1
