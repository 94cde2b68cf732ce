"""The arguments that all factories share: sizes, devices, layouts and memory formats."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, TypedDict

from ..._core import dtypes, layout
from ..._core.device import DeviceLike, available_device
from ..._core.dtypes import DType
from ..._core.foreign import ForeignType
from ..._core.layout import Shape
from ..._core.settings import settings
from ..._core.spec import Spec, spec_of
from ..._dispatch.signatures import constant_classes
from ..._prims import Tensor


class Constant:
    """One of a few named objects, which copying and pickling leave as it is."""

    __slots__ = ("_name",)

    def __init_subclass__(cls) -> None:
        cls.__module__ = "rushlight"  # Pickles name each object there.

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __reduce__(self) -> str:
        return self._name


class Layout(Constant):
    """How a tensor's elements are found. Every dense tensor is `strided`.

    >>> rushlight.zeros(2).layout
    torch.strided
    """

    __slots__ = ()


class MemoryFormat(Constant):
    """The order in which a tensor's dimensions lie in memory.

    >>> rushlight.empty(2, 3, 4, 5, memory_format=rushlight.channels_last).stride()
    (60, 1, 15, 3)
    """

    __slots__ = ()


strided = Layout("strided")
contiguous_format = MemoryFormat("contiguous_format")
preserve_format = MemoryFormat("preserve_format")
channels_last = MemoryFormat("channels_last")
channels_last_3d = MemoryFormat("channels_last_3d")

FORMAT_RANKS = {channels_last: 4, channels_last_3d: 5}


constant_classes.update((Layout, MemoryFormat))


class Options(TypedDict, total=False):
    """The keywords that every factory takes, besides `dtype` and `out`."""

    device: DeviceLike
    requires_grad: bool
    layout: Layout | None
    pin_memory: bool | None


def check_options(options: Options) -> None:
    """Raise unless the options ask for an ordinary tensor on a device that is available."""
    if not options:
        return
    for name in options:
        if name not in Options.__optional_keys__:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
    available_device(options.get("device"))
    if options.get("layout") not in (None, strided):
        raise TypeError(f"layout must be {strided}, not {options['layout']!r}")


def as_dtype(dtype: Any, default: DType | None = None) -> DType:
    """Read a `dtype=` argument, where Python's number classes stand for their widest types."""
    if type(dtype) is DType:
        return dtype
    if dtype is None:
        return default or settings.default_dtype
    if isinstance(dtype, type) and dtype in dtypes.FROM_PYTHON:
        return dtypes.FROM_PYTHON[dtype]
    if isinstance(dtype, ForeignType):
        raise NotImplementedError(f"Rushlight has no tensors of {dtype}")
    raise TypeError(f"dtype must be a dtype such as rushlight.float32, not {dtype!r}")


def shape_of(sizes: tuple[Any, ...], size: Any = None) -> Shape:
    """Read a shape given as `f(2, 3)`, `f((2, 3))` or `f(size=(2, 3))`."""
    if bool(sizes) == (size is not None):
        raise TypeError("expected one size, given either by position or as size=")
    return layout.integers(sizes or size)


def check_memory_format(memory_format: object) -> None:
    if not isinstance(memory_format, MemoryFormat):
        raise TypeError(
            f"memory_format must be one such as {contiguous_format}, not {memory_format!r}"
        )


def spec_in(dtype: DType, shape: Shape, memory_format: MemoryFormat | None) -> Spec:
    """Return the dense spec in a memory format, which is contiguous by default."""
    if memory_format is None or memory_format is contiguous_format:
        return spec_of(dtype, shape)
    check_memory_format(memory_format)
    if memory_format is preserve_format:
        raise RuntimeError(f"{preserve_format} is not allowed here; name the format that you want")
    rank = FORMAT_RANKS[memory_format]
    if len(shape) != rank:
        raise RuntimeError(f"{memory_format} needs a {rank}-d tensor, not a {len(shape)}-d one")
    return spec_of(dtype, shape, layout.channels_last_strides(shape))


def spec_like(
    input: Tensor, dtype: DType | None = None, memory_format: MemoryFormat | None = None
) -> Spec:
    """Return the dense spec of a copy, which by default keeps the type and the memory order."""
    spec = input._spec
    dtype = as_dtype(dtype, spec.dtype)
    if memory_format is None or memory_format is preserve_format:
        return _in_same_order(spec, dtype)
    return spec_in(dtype, spec.shape, memory_format)


@lru_cache(maxsize=1 << 12)
def _in_same_order(spec: Spec, dtype: DType) -> Spec:
    return spec_of(dtype, spec.shape, layout.preserved_strides(spec.shape, spec.strides))
