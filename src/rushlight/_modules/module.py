"""The base class of layers and models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from .._core import dtypes
from .._core.device import DeviceLike
from .._ops.naming import adopt_methods
from .._tensor import Tensor
from .parameter import Parameter
from .registry import Registry


class IncompatibleKeys(NamedTuple):
    """The names that `load_state_dict` did not find, and those that it had no place for."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not (self.missing_keys or self.unexpected_keys):
            return "<All keys matched successfully>"
        return (
            f"IncompatibleKeys(missing_keys={self.missing_keys}, "
            f"unexpected_keys={self.unexpected_keys})"
        )


def _is_inexact(tensor: Tensor) -> bool:
    return tensor.dtype.is_floating_point or tensor.dtype.is_complex


def _mismatch(key: str, own: Tensor, given: object, assign: bool) -> str | None:
    if not isinstance(given, Tensor):
        return f"{key!r} is a {type(given).__name__}, but it must be a tensor"
    if given.shape != own.shape and (own.ndim or given.shape != (1,)):
        return f"{key!r} has shape {list(given.shape)}, but the module's has {list(own.shape)}"
    if assign and own.requires_grad and not _is_inexact(given):
        return f"{key!r} has type {given.dtype}, so its parameter needs requires_grad=False"
    return None


class Module(Registry):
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
        if cls.__module__.startswith(f"{__package__}."):
            cls.__module__ = "rushlight.nn"  # Pickles name the layers there.
            if not cls.__name__.startswith("_"):
                adopt_methods(cls, *[base for base in cls.__mro__ if base.__name__.startswith("_")])

    def __init__(self) -> None:
        super().__init__()
        self.training = True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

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

    def _apply(self, convert: Callable[[Tensor], Tensor]) -> Self:
        """Convert every tensor. A parameter keeps its identity, so tied ones stay tied."""
        for child in self.children():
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
        if not _is_inexact(probe):
            raise TypeError(f"to: the type is {probe.dtype}, but must be floating-point or complex")

        def convert(tensor: Tensor) -> Tensor:
            if _is_inexact(tensor):
                moved = tensor.to(*args, **kwargs)
            else:  # If no device is named, it stays on its own.
                moved = tensor.to(tensor.new_empty(0).to(*args, **kwargs).device)
            return moved.to(memory_format=memory_format) if tensor.ndim in (4, 5) else moved

        return self._apply(convert)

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

    def _own_state(self) -> Iterator[tuple[str, Tensor]]:
        for name, tensor in (self._parameters | self._buffers).items():
            if tensor is not None and name not in self._non_persistent_buffers_set:
                yield name, tensor

    def state_dict(
        self,
        *,
        destination: dict[str, Tensor] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Tensor]:
        """Return views of the parameters and the persistent buffers, by their dotted paths.

        >>> list(rushlight.nn.Sequential(rushlight.nn.Linear(2, 3)).state_dict())
        ['0.weight', '0.bias']
        """
        state = OrderedDict() if destination is None else destination
        for name, tensor in self._own_state():
            state[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy tensors in by name or, with `assign`, adopt them. A failure changes nothing.

        If `strict`, the names must be exactly those of `state_dict()`.

        >>> layer = rushlight.nn.Linear(2, 1, bias=False)
        >>> layer.load_state_dict({"weight": rushlight.ones(1, 2)})
        <All keys matched successfully>
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: expected a dict, not {type(state_dict).__name__}")
        own = {
            f"{path}.{name}" if path else name: (module, name, tensor)
            for path, module in self.named_modules(remove_duplicate=False)
            for name, tensor in module._own_state()
        }
        found = [key for key in own if key in state_dict]
        # PyTorch lets this counter be absent, since many published weights have none.
        absent = [key for key in own if key not in state_dict]
        missing = [key for key in absent if own[key][1] != "num_batches_tracked"]
        unexpected = [key for key in state_dict if key not in own]
        problems = [_mismatch(key, own[key][2], state_dict[key], assign) for key in found]
        for label, keys in ("Missing", missing), ("Unexpected", unexpected):
            if strict and keys:
                problems.append(f"{label} keys: {', '.join(map(repr, keys))}")
        if any(problems):
            lines = [f"load_state_dict: the state does not fit {type(self).__name__}:", *problems]
            raise RuntimeError("\n  ".join(filter(None, lines)))
        for key in found:
            module, name, tensor = own[key]
            given = state_dict[key].reshape(tensor.shape)
            if not assign:
                tensor.copy_(given)
            elif isinstance(tensor, Parameter):
                setattr(module, name, Parameter(given, tensor.requires_grad))
            else:
                setattr(module, name, given)
        return IncompatibleKeys(missing, unexpected)

    def extra_repr(self) -> str:
        """Return the settings to print between the module's brackets.

        >>> rushlight.nn.Dropout(0.1).extra_repr()
        'p=0.1, inplace=False'
        """
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in self._shown)

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr().splitlines(), self._child_lines()
        if not children and len(settings) <= 1:
            return f"{type(self).__name__}({''.join(settings)})"
        body = "\n".join(["", *settings, *children]).replace("\n", "\n  ")
        return f"{type(self).__name__}({body}\n)"


adopt_methods(Module, Registry)
