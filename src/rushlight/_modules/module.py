"""The base class of layers and models."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from .._core import dtypes
from .._core.device import DeviceLike
from .._ops.naming import adopt_methods
from .._tensor import Tensor
from .hooks import Hooked
from .parameter import is_inexact
from .registry import Registry
from .state import Stateful


class Module(Stateful, Hooked):
    """A function with state. Parameters and modules assigned to its attributes are registered.

    >>> class Scale(rushlight.nn.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.factor = rushlight.nn.Parameter(rushlight.tensor(3.0))
    ...
    ...     def forward(self, x):
    ...         return x * self.factor
    >>> Scale()(rushlight.ones(2))
    tensor([3., 3.])
    """

    training: bool
    _shown: tuple[str, ...] = ()  # The attributes that `extra_repr` lists by default.

    __module__ = "rushlight.nn"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith(f"{__package__}.") and not cls.__name__.startswith("_"):
            cls.__module__ = "rushlight.nn"  # Pickles name the layers there.
            adopt_methods(cls, *[base for base in cls.__mro__ if base.__name__.startswith("_")])

    def __init__(self) -> None:
        Stateful.__init__(self)
        Hooked.__init__(self)
        self.training = True

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the result. A subclass defines this, and calling the module runs it.

        >>> rushlight.nn.ReLU().forward(rushlight.tensor([-1.0, 2.0]))
        tensor([0., 2.])
        """
        raise NotImplementedError(f"the module {type(self).__name__} does not define `forward`")

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call a function on every submodule, and then on this module.

        >>> model = rushlight.nn.Sequential(rushlight.nn.ReLU())
        >>> _ = model.apply(lambda module: print(type(module).__name__))
        ReLU
        Sequential
        """
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Set `training` here and in every submodule. Dropout and batch norm follow it.

        >>> rushlight.nn.Dropout().train(False).training
        False
        """
        if not isinstance(mode, bool):
            raise ValueError(f"train: mode is {mode!r}, but it must be True or False")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Do `train(False)`.

        >>> rushlight.nn.Dropout().eval()(rushlight.ones(2))
        tensor([1., 1.])
        """
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad` on every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Do nothing, since there are no gradients.

        >>> rushlight.nn.Linear(2, 3).zero_grad()
        """

    def _apply(self, convert: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Convert every tensor. A parameter keeps its identity, so tied ones stay tied."""
        for child in self.children() if recurse else ():
            child._apply(convert)
        for parameter in self.parameters(recurse=False):
            parameter.data = convert(parameter)
        for name, buffer in self._buffers.items():
            self._buffers[name] = None if buffer is None else convert(buffer)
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

    def type(self, dst_type: Any) -> Self:
        """Convert every tensor, integer ones too, as `Tensor.type` would.

        >>> rushlight.nn.Linear(2, 3).type(rushlight.DoubleTensor).weight.dtype
        torch.float64
        """
        return self._apply(lambda each: each.type(dst_type))

    def _cast_floats(self, dtype: dtypes.DType) -> Self:
        return self._apply(lambda each: each.to(dtype) if each.dtype.is_floating_point else each)

    def float(self) -> Self:
        """Convert the floating-point tensors to float32.

        >>> rushlight.nn.Linear(2, 3).half().float().weight.dtype
        torch.float32
        """
        return self._cast_floats(dtypes.float32)

    def double(self) -> Self:
        """Convert the floating-point tensors to float64.

        >>> rushlight.nn.Linear(2, 3).double().weight.dtype
        torch.float64
        """
        return self._cast_floats(dtypes.float64)

    def half(self) -> Self:
        """Convert the floating-point tensors to float16.

        >>> rushlight.nn.Linear(2, 3).half().weight.dtype
        torch.float16
        """
        return self._cast_floats(dtypes.float16)

    def bfloat16(self) -> Self:
        """Convert the floating-point tensors to bfloat16.

        >>> rushlight.nn.Linear(2, 3).bfloat16().weight.dtype
        torch.bfloat16
        """
        return self._cast_floats(dtypes.bfloat16)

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
        return self.to("cpu")

    def extra_repr(self) -> str:
        """Return the settings to print between the module's brackets.

        >>> rushlight.nn.Dropout(0.1).extra_repr()
        'p=0.1, inplace=False'
        """
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in self._shown)

    def _get_name(self) -> str:
        return type(self).__name__

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr().splitlines(), self._child_lines()
        if not children and len(settings) <= 1:
            return f"{self._get_name()}({''.join(settings)})"
        body = "\n".join(["", *settings, *children]).replace("\n", "\n  ")
        return f"{self._get_name()}({body}\n)"


adopt_methods(Module, Stateful, Registry, Hooked)
