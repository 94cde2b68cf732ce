"""What every tensor is: a storage, a spec and an offset."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._backends.cpu.memory import allocate_with_address
from .._backends.cuda.memory import allocate as allocate_on_gpu
from .._core.dtypes import DType, uint8
from .._core.layout import Shape, Strides
from .._core.spec import Spec, spec_of
from .gpu_work import value_in
from .state import lock, state
from .values import Storage, Value, ready_value


class TensorBase:
    __slots__ = ("_offset", "_spec", "_storage")

    _storage: Storage
    _spec: Spec
    _offset: int  # In elements.


# Ops are typed with the public class and test against its base, so they need not import it.
if TYPE_CHECKING:
    from .._tensor import Tensor as Tensor
else:
    Tensor = TensorBase

_tensor_class: Any = TensorBase
_new = object.__new__
birth_listener: Callable[[Storage], None] | None = None  # Hears of each new storage.


def register(tensor_class: type[TensorBase]) -> None:
    """Name the class that results have."""
    global _tensor_class
    _tensor_class = tensor_class


def over(storage: Storage, spec: Spec, offset: int = 0) -> Tensor:
    tensor: Tensor = _new(_tensor_class)
    tensor._storage = storage
    tensor._spec = spec
    tensor._offset = offset
    return tensor


def holding(value: Value, spec: Spec, offset: int = 0) -> Tensor:
    """Return a tensor whose new storage holds `value`."""
    tensor: Tensor = _new(_tensor_class)
    storage = tensor._storage = Storage()
    storage.value = value
    if birth_listener is not None:
        birth_listener(storage)
    tensor._spec = spec
    tensor._offset = offset
    return tensor


def empty(spec: Spec) -> Tensor:
    """Return an uninitialised tensor on the op's device. Its strides must not be negative."""
    nbytes = spec.high * spec.dtype.itemsize
    if state.queue is None:
        return holding(ready_value(*allocate_with_address(nbytes)), spec)
    with lock:  # Outside an op, the queue that was seen may have been another thread's.
        queue = state.queue
        return holding(value_in(allocate_on_gpu(queue, nbytes)), spec) if queue else empty(spec)


def empty_on_host(spec: Spec) -> Tensor:
    return holding(ready_value(*allocate_with_address(spec.high * spec.dtype.itemsize)), spec)


def view(
    tensor: Tensor,
    shape: Shape,
    strides: Strides | None,
    shift: int = 0,
    dtype: DType | None = None,
) -> Tensor:
    """Return a view that starts `shift` elements after `tensor` does. Bounds are not checked.

    With `dtype`, the strides and the shift count elements of that type.
    """
    own = tensor._spec.dtype
    if dtype is None:
        return over(tensor._storage, spec_of(own, shape, strides), tensor._offset + shift)
    start = tensor._offset * own.itemsize // dtype.itemsize
    return over(tensor._storage, spec_of(dtype, shape, strides), start + shift)


def broadcast(tensor: Tensor, shape: Shape) -> Tensor:
    return over(tensor._storage, tensor._spec.broadcast_to(shape), tensor._offset)


def as_pairs(tensor: Tensor) -> Tensor:
    """View a complex tensor as reals, with a last dimension of 2."""
    spec = tensor._spec
    strides = (*[2 * stride for stride in spec.strides], 1)
    return view(tensor, (*spec.shape, 2), strides, 0, spec.dtype.to_real())


def parts(tensor: Tensor) -> tuple[Tensor, Tensor]:
    """Return views of a complex tensor's real and imaginary parts."""
    spec = tensor._spec
    strides, real = tuple([2 * stride for stride in spec.strides]), spec.dtype.to_real()
    return view(tensor, spec.shape, strides, 0, real), view(tensor, spec.shape, strides, 1, real)


def bytes_of(storage: Storage) -> Tensor:
    return over(storage, spec_of(uint8, (storage.value.nbytes,)))
