"""The classic constructors: `Tensor(...)`, `x.new(...)`, and `FloatTensor` with its kin."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Never, TypeVar

import numpy as np

from ..._core import dtypes, layout
from ..._core.device import CPU, DeviceLike
from ..._core.dtypes import DType
from ..._core.settings import settings
from ..._dispatch import op
from ..._history.edges import viewed_as
from ..._lazy.base import TensorBase
from ..._prims import Tensor, detached
from .data import as_tensor
from .fills import empty
from .options import strided

Subclass = TypeVar("Subclass", bound=TensorBase)


@op
def new(self: Tensor, *arguments: Any, device: DeviceLike = None) -> Tensor:
    """Do `Tensor(...)` in this tensor's type.

    >>> rushlight.tensor([1]).new([4, 5])
    tensor([4, 5])
    """
    made = _construct(self._spec.dtype, arguments, device)
    return made if arguments and isinstance(arguments[0], Tensor) else detached(made)


def _construct(dtype: DType, arguments: tuple[Any, ...], device: DeviceLike) -> Tensor:
    """Return a tensor for some sizes, some data, a storage, another tensor or nothing."""
    if len(arguments) != 1 or isinstance(arguments[0], int | np.integer | layout.Size):
        return empty(layout.integers(arguments or 0), dtype=dtype, device=device)
    (data,) = arguments
    if hasattr(data, "_elements"):  # A storage, whose class is built on the factories.
        data = data._elements(dtype)
    if isinstance(data, Tensor):
        if data._spec.dtype is not dtype:
            raise TypeError(f"expected a tensor of {dtype}, but got one of {data._spec.dtype}")
        return data[...]
    if not hasattr(data, "__len__"):
        raise TypeError(f"expected sizes or a sequence of data, but got {type(data).__name__}")
    return as_tensor(data, dtype, device)


def _construct_for(
    cls: type, dtype: DType, arguments: tuple[Any, ...], device: DeviceLike
) -> Tensor:
    """Do `_construct`, and name the class in its errors, in place of the factory that it used."""
    try:
        return _construct(dtype, arguments, device)
    except (TypeError, ValueError, RuntimeError) as error:
        if len(error.args) == 1:
            problem = str(error).removeprefix("empty: ").removeprefix("as_tensor: ")
            error.args = (f"{cls.__name__}: {problem}",)
        raise


def as_subclass(self: Tensor, cls: type[Subclass]) -> Subclass:
    """Return a tensor of a subclass that shares this one's memory.

    >>> class Image(rushlight.Tensor): ...
    >>> type(rushlight.zeros(2).as_subclass(Image)).__name__
    'Image'
    """
    if not (isinstance(cls, type) and issubclass(cls, TensorBase)):
        raise TypeError(f"as_subclass: expected a subclass of Tensor, but got {cls!r}")
    return viewed_as(self, cls)  # type: ignore[no-any-return]


def instantiate(cls: type[Subclass], arguments: tuple[Any, ...], device: DeviceLike) -> Subclass:
    """Do `Tensor(...)` for the class or a subclass. A tensor given as data keeps its type."""
    if len(arguments) == 1 and isinstance(arguments[0], Tensor):
        return as_subclass(arguments[0], cls)
    return as_subclass(_construct_for(cls, settings.default_dtype, arguments, device), cls)


class TensorType(type):
    """The class of `FloatTensor` and its kin, whose instances are all tensors of their dtype."""

    dtype: DType
    device = CPU
    layout = strided
    is_cuda = is_sparse = False

    def __call__(cls, *arguments: Any, device: DeviceLike = None, **unknown: Never) -> Tensor:
        if unknown:
            keyword = next(iter(unknown))
            raise TypeError(f"{cls.__name__}() got an unexpected keyword argument {keyword!r}")
        return _construct_for(cls, cls.dtype, arguments, CPU if device is None else device)

    def __instancecheck__(cls, instance: object) -> bool:
        return (
            isinstance(instance, Tensor) and instance._spec.dtype is cls.dtype and instance.is_cpu
        )


class _Typed(metaclass=TensorType):
    dtype: ClassVar[DType]

    def __init_subclass__(cls) -> None:
        cls.__module__ = "rushlight"

    if TYPE_CHECKING:

        def __new__(cls, *arguments: Any, device: DeviceLike = None) -> Tensor: ...  # type: ignore[misc]


class BoolTensor(_Typed):
    """Do `Tensor(...)` in bool.

    >>> rushlight.BoolTensor([1, 0])
    tensor([ True, False])
    """

    dtype = dtypes.bool_


class ByteTensor(_Typed):
    """Do `Tensor(...)` in uint8.

    >>> rushlight.ByteTensor([1, 0])
    tensor([1, 0], dtype=torch.uint8)
    """

    dtype = dtypes.uint8


class CharTensor(_Typed):
    """Do `Tensor(...)` in int8.

    >>> rushlight.CharTensor([1, 0])
    tensor([1, 0], dtype=torch.int8)
    """

    dtype = dtypes.int8


class ShortTensor(_Typed):
    """Do `Tensor(...)` in int16.

    >>> rushlight.ShortTensor([1, 0])
    tensor([1, 0], dtype=torch.int16)
    """

    dtype = dtypes.int16


class IntTensor(_Typed):
    """Do `Tensor(...)` in int32.

    >>> rushlight.IntTensor([1, 0])
    tensor([1, 0], dtype=torch.int32)
    """

    dtype = dtypes.int32


class LongTensor(_Typed):
    """Do `Tensor(...)` in int64.

    >>> rushlight.LongTensor([1, 0])
    tensor([1, 0])
    """

    dtype = dtypes.int64


class HalfTensor(_Typed):
    """Do `Tensor(...)` in float16.

    >>> rushlight.HalfTensor([1, 0])
    tensor([1., 0.], dtype=torch.float16)
    """

    dtype = dtypes.float16


class BFloat16Tensor(_Typed):
    """Do `Tensor(...)` in bfloat16.

    >>> rushlight.BFloat16Tensor([1, 0])
    tensor([1., 0.], dtype=torch.bfloat16)
    """

    dtype = dtypes.bfloat16


class FloatTensor(_Typed):
    """Do `Tensor(...)` in float32.

    >>> rushlight.FloatTensor([1, 0])
    tensor([1., 0.])
    """

    dtype = dtypes.float32


class DoubleTensor(_Typed):
    """Do `Tensor(...)` in float64.

    >>> rushlight.DoubleTensor([1, 0])
    tensor([1., 0.], dtype=torch.float64)
    """

    dtype = dtypes.float64


TYPE_NAMES = {kind.dtype: f"torch.{kind.__name__}" for kind in _Typed.__subclasses__()} | {
    **{dtype: f"torch.{dtype._name.capitalize()}Tensor" for dtype in dtypes.FLOAT8},
    dtypes.uint16: "torch.UInt16Tensor",
    dtypes.uint32: "torch.UInt32Tensor",
    dtypes.uint64: "torch.UInt64Tensor",
    dtypes.complex64: "torch.ComplexFloatTensor",
    dtypes.complex128: "torch.ComplexDoubleTensor",
}
