"""Giving all of a module's tensors another type or device."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar

from .._autograd.modes import no_grad
from .._core import dtypes
from .._core.device import DeviceLike
from .._ops.creation import empty_like
from .._tensor import Tensor
from .parameter import is_inexact
from .registry import Registry

Built = TypeVar("Built", bound="Convertible")


class Convertible(Registry):
    """The part of `Module` that converts its tensors in place."""

    children: Callable[..., Iterator[Convertible]]

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Convert every tensor. A parameter keeps its identity, so tied ones stay tied."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for parameter in self._parameters.values():
            if parameter is not None:
                with no_grad():
                    grad, parameter.data = parameter.grad, fn(parameter)
                    if grad is not None:
                        grad.data = fn(grad)
        for name, buffer in self._buffers.items():
            self._buffers[name] = None if buffer is None else fn(buffer)
        return self

    def to(self, *args: Any, memory_format: Any = None, **kwargs: Any) -> Self:
        """Move the tensors in place, as `Tensor.to` would. Integer and bool ones keep their type.

        >>> rushlight.nn.Linear(2, 3).to("cpu", rushlight.float64).weight.dtype
        torch.float64
        """
        probe = Tensor().to(*args, **kwargs)
        if not is_inexact(probe):
            raise TypeError(f"to: the type is {probe.dtype}, but must be floating-point or complex")

        def convert(tensor: Tensor) -> Tensor:
            if is_inexact(tensor):
                moved = tensor.to(*args, **kwargs)
            else:  # If no device is named, it stays on its own.
                moved = tensor.to(tensor.new_empty(0).to(*args, **kwargs).device)
            return moved.to(memory_format=memory_format) if tensor.ndim in (4, 5) else moved

        return self._apply(convert)

    def to_empty(self, *, device: DeviceLike, recurse: bool = True) -> Self:
        """Give every tensor new, uninitialised memory on a device, as a model on `meta` needs.

        >>> rushlight.nn.Linear(2, 3, device="meta").to_empty(device="cpu").weight.device
        device(type='cpu')
        """
        return self._apply(lambda each: empty_like(each, device=device), recurse)

    def type(self, dst_type: Any) -> Self:
        """Convert every tensor, integer ones too, as `Tensor.type` would.

        >>> rushlight.nn.Linear(2, 3).type(rushlight.DoubleTensor).weight.dtype
        torch.float64
        """
        return self._apply(lambda each: each.type(dst_type))

    def _cast_floats_(self, dtype: dtypes.DType) -> Self:
        return self._apply(lambda each: each.to(dtype) if each.dtype.is_floating_point else each)

    def float(self) -> Self:
        """Convert the floating-point tensors to float32.

        >>> rushlight.nn.Linear(2, 3).half().float().weight.dtype
        torch.float32
        """
        return self._cast_floats_(dtypes.float32)

    def double(self) -> Self:
        """Convert the floating-point tensors to float64.

        >>> rushlight.nn.Linear(2, 3).double().weight.dtype
        torch.float64
        """
        return self._cast_floats_(dtypes.float64)

    def half(self) -> Self:
        """Convert the floating-point tensors to float16.

        >>> rushlight.nn.Linear(2, 3).half().weight.dtype
        torch.float16
        """
        return self._cast_floats_(dtypes.float16)

    def bfloat16(self) -> Self:
        """Convert the floating-point tensors to bfloat16.

        >>> rushlight.nn.Linear(2, 3).bfloat16().weight.dtype
        torch.bfloat16
        """
        return self._cast_floats_(dtypes.bfloat16)

    def cuda(self, device: DeviceLike = None) -> Self:
        """Move the tensors to a GPU, by default the current one.

        >>> if rushlight.cuda.is_available():
        ...     assert rushlight.nn.Linear(2, 3).cuda().weight.is_cuda
        """
        return self._apply(lambda each: each.cuda(device))

    def cpu(self) -> Self:
        """Move the tensors to the processor's memory.

        >>> rushlight.nn.Linear(2, 3).cpu().weight.device
        device(type='cpu')
        """
        return self._apply(lambda each: each.cpu())

    def share_memory(self) -> Self:
        """Move the tensors to memory that child processes share.

        >>> rushlight.nn.Linear(2, 3).share_memory().weight.is_shared()
        True
        """
        return self._apply(lambda each: each.share_memory_())


def skip_init(module_cls: type[Built], *args: Any, **kwargs: Any) -> Built:
    """Build a module on `meta`, and give it uninitialised memory. It must take `device`.

    >>> rushlight.nn.utils.skip_init(rushlight.nn.Linear, 2, 3).weight.shape
    torch.Size([3, 2])
    """
    if not (isinstance(module_cls, type) and issubclass(module_cls, Convertible)):
        raise RuntimeError(f"skip_init: expected a subclass of Module, but got {module_cls!r}")
    parameters = inspect.signature(module_cls).parameters.values()
    if not any(each.name == "device" or each.kind is each.VAR_KEYWORD for each in parameters):
        raise RuntimeError(f"skip_init: {module_cls.__name__} must take a `device` argument")
    device = kwargs.pop("device", "cpu")
    build: Callable[..., Built] = module_cls
    return build(*args, **kwargs, device="meta").to_empty(device=device)
