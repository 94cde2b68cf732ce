"""Layers that pad. The amounts go before and after the last dimension, then the one before it."""

from __future__ import annotations

from .._ops.nn.common import Sizes
from .._ops.nn.padding import pad
from .._tensor import Tensor
from .module import Module
from .settings import repeated


class _Pad(Module):
    _count_: int  # Of dimensions.
    _mode_: str

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        self.padding = repeated(2 * self._count_)(padding)

    def forward(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, self._mode_)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPad(_Pad):
    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def forward(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, "constant", self.value)

    def extra_repr(self) -> str:
        return f"padding={self.padding}, value={self.value}"


class _ZeroPad(_ConstantPad):
    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding, 0.0)

    def extra_repr(self) -> str:
        return str(self.padding)


class ConstantPad1d(_ConstantPad):
    """Adds a value around a signal.

    >>> rushlight.nn.ConstantPad1d((1, 0), 9)(rushlight.tensor([[1, 2]]))
    tensor([[9, 1, 2]])
    """

    _count_ = 1


class ConstantPad2d(_ConstantPad):
    """Adds a value around an image.

    >>> rushlight.nn.ConstantPad2d((1, 0, 0, 0), 9)(rushlight.tensor([[[1, 2]]]))
    tensor([[[9, 1, 2]]])
    """

    _count_ = 2


class ConstantPad3d(_ConstantPad):
    """Adds a value around a volume.

    >>> rushlight.nn.ConstantPad3d((1, 0, 0, 0, 0, 0), 9)(rushlight.tensor([[[[1, 2]]]]))
    tensor([[[[9, 1, 2]]]])
    """

    _count_ = 3


class ZeroPad1d(_ZeroPad, ConstantPad1d):
    """Adds zeros around a signal.

    >>> rushlight.nn.ZeroPad1d((1, 0))(rushlight.tensor([[1, 2]]))
    tensor([[0, 1, 2]])
    """


class ZeroPad2d(_ZeroPad, ConstantPad2d):
    """Adds zeros around an image.

    >>> rushlight.nn.ZeroPad2d((1, 0, 0, 0))(rushlight.tensor([[[1, 2]]]))
    tensor([[[0, 1, 2]]])
    """


class ZeroPad3d(_ZeroPad, ConstantPad3d):
    """Adds zeros around a volume.

    >>> rushlight.nn.ZeroPad3d((1, 0, 0, 0, 0, 0))(rushlight.tensor([[[[1, 2]]]]))
    tensor([[[[0, 1, 2]]]])
    """


class ReflectionPad1d(_Pad):
    """Mirrors a signal at its edges.

    >>> rushlight.nn.ReflectionPad1d((1, 0))(rushlight.tensor([[1, 2]]))
    tensor([[2, 1, 2]])
    """

    _count_ = 1
    _mode_ = "reflect"


class ReflectionPad2d(_Pad):
    """Mirrors an image at its edges.

    >>> rushlight.nn.ReflectionPad2d((1, 0, 0, 0))(rushlight.tensor([[[1, 2]]]))
    tensor([[[2, 1, 2]]])
    """

    _count_ = 2
    _mode_ = "reflect"


class ReflectionPad3d(_Pad):
    """Mirrors a volume at its edges.

    >>> rushlight.nn.ReflectionPad3d((1, 0, 0, 0, 0, 0))(rushlight.tensor([[[[1, 2]]]]))
    tensor([[[[2, 1, 2]]]])
    """

    _count_ = 3
    _mode_ = "reflect"


class ReplicationPad1d(_Pad):
    """Repeats the edges of a signal.

    >>> rushlight.nn.ReplicationPad1d((1, 0))(rushlight.tensor([[1, 2]]))
    tensor([[1, 1, 2]])
    """

    _count_ = 1
    _mode_ = "replicate"


class ReplicationPad2d(_Pad):
    """Repeats the edges of an image.

    >>> rushlight.nn.ReplicationPad2d((1, 0, 0, 0))(rushlight.tensor([[[1, 2]]]))
    tensor([[[1, 1, 2]]])
    """

    _count_ = 2
    _mode_ = "replicate"


class ReplicationPad3d(_Pad):
    """Repeats the edges of a volume.

    >>> rushlight.nn.ReplicationPad3d((1, 0, 0, 0, 0, 0))(rushlight.tensor([[[[1, 2]]]]))
    tensor([[[[1, 1, 2]]]])
    """

    _count_ = 3
    _mode_ = "replicate"


class CircularPad1d(_Pad):
    """Wraps a signal around at its edges.

    >>> rushlight.nn.CircularPad1d((1, 0))(rushlight.tensor([[1, 2]]))
    tensor([[2, 1, 2]])
    """

    _count_ = 1
    _mode_ = "circular"


class CircularPad2d(_Pad):
    """Wraps an image around at its edges.

    >>> rushlight.nn.CircularPad2d((1, 0, 0, 0))(rushlight.tensor([[[1, 2]]]))
    tensor([[[2, 1, 2]]])
    """

    _count_ = 2
    _mode_ = "circular"


class CircularPad3d(_Pad):
    """Wraps a volume around at its edges.

    >>> rushlight.nn.CircularPad3d((1, 0, 0, 0, 0, 0))(rushlight.tensor([[[[1, 2]]]]))
    tensor([[[[2, 1, 2]]]])
    """

    _count_ = 3
    _mode_ = "circular"
