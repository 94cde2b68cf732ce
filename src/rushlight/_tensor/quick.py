# cython: annotation_typing=True
# mypy: disable-error-code="arg-type, return-value"
"""Methods that mostly have nothing to do, or one number to read. Only other calls reach an op.

`self` is annotated with the base class, whose fields the compiled core then reads directly.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from .._core import dtypes
from .._core.device import CPU
from .._core.dtypes import Array
from .._lazy.base import Methods, Tensor, TensorBase
from .._ops.conversion import casts, formats, python
from .._ops.creation.options import MemoryFormat, contiguous_format
from .._ops.traits import queries
from .._prims import export_array, host

Function = TypeVar("Function", bound=Callable[..., Any])

_CPU, _CONTIGUOUS = CPU, contiguous_format
_FLOAT32 = dtypes.float32
_float: Any = casts.caster("float", dtypes.float32)


def _as(op: Callable[..., Any]) -> Callable[[Function], Function]:
    def document(method: Function) -> Function:
        method.__doc__ = op.__doc__
        return method

    return document


def _real_at_hand(tensor: Any) -> Any:
    number = host.number_at_hand(tensor)
    return None if type(number) is complex else number


class QuickMethods(Methods):
    __slots__ = ()

    @_as(python.item)
    def item(self: TensorBase) -> Any:
        number = host.number_at_hand(self)
        return python.item(self) if number is None else number

    @_as(python.tolist)
    def tolist(self: TensorBase) -> Any:
        return host.read(self).tolist() if host.is_at_hand(self) else python.tolist(self)

    @_as(python.numpy)
    def numpy(self: TensorBase, *, force: Any = False) -> Array:
        return export_array(self) if host.is_at_hand(self) else python.numpy(self, force=force)

    @_as(python.is_nonzero)
    def __bool__(self: TensorBase) -> bool:
        number = _real_at_hand(self)
        return python.is_nonzero(self) if number is None else bool(number)

    @_as(python.to_float)
    def __float__(self: TensorBase) -> Any:
        number = _real_at_hand(self)
        return python.to_float(self) if number is None else float(number)

    @_as(python.to_int)
    def __int__(self: TensorBase) -> Any:
        number = _real_at_hand(self)
        return python.to_int(self) if number is None else int(number)

    @_as(python.to_index)
    def __index__(self: TensorBase) -> Any:
        number = _real_at_hand(self)
        return number if type(number) is int else python.to_index(self)

    @_as(formats.is_contiguous)
    def is_contiguous(self: TensorBase, memory_format: MemoryFormat = contiguous_format) -> bool:
        if memory_format is _CONTIGUOUS:
            return self._spec.is_contiguous
        return formats.is_contiguous(self, memory_format)

    @_as(formats.contiguous)
    def contiguous(self: TensorBase, memory_format: MemoryFormat = contiguous_format) -> Tensor:
        if memory_format is _CONTIGUOUS and self._spec.is_contiguous:
            return self
        return formats.contiguous(self, memory_format)

    @_as(casts.cpu)
    def cpu(self: TensorBase, memory_format: MemoryFormat | None = None) -> Tensor:
        if memory_format is None and self._storage.value.device.name is _CPU:
            return self
        return casts.cpu(self, memory_format)

    @_as(_float)
    def float(self: TensorBase, memory_format: MemoryFormat | None = None) -> Tensor:
        is_same = self._spec.dtype is _FLOAT32 and self._storage.value.packed is None
        return self if is_same and memory_format is None else _float(self, memory_format)

    @_as(queries.is_floating_point)
    def is_floating_point(self: TensorBase) -> bool:
        return self._spec.dtype.is_floating_point

    @_as(queries.is_complex)
    def is_complex(self: TensorBase) -> bool:
        return self._spec.dtype.is_complex
