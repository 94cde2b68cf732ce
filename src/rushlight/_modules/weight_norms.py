"""Weights that are kept as a length and a direction, as many audio models' are."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TypeVar

from .._core.layout import wrap_dim
from .._tensor import Tensor
from .containers import ModuleDict
from .module import Module
from .parameter import Parameter

Layer = TypeVar("Layer", bound=Module)


def _lengths(weight: Tensor, dim: int | None) -> Tensor:
    if dim is None or dim == -1:  # To PyTorch, -1 means the whole weight too.
        return weight.norm()
    others = [other for other in range(weight.ndim) if other != wrap_dim(dim, weight.ndim)]
    return weight.norm(2, others, True) if others else weight.abs()


def _split(module: Module, name: str, dim: int | None) -> tuple[Parameter, Parameter]:
    """Take a parameter out of a module, and return its lengths and its directions."""
    if not isinstance(weight := getattr(module, name), Parameter):
        raise RuntimeError(f"weight_norm: {name!r} is not a parameter, or is normalised already")
    lengths = _lengths(weight, dim)
    delattr(module, name)
    return Parameter(lengths, weight.requires_grad), Parameter(weight, weight.requires_grad)


def _joined(lengths: Tensor, directions: Tensor, dim: int | None) -> Tensor:
    return directions * (lengths / _lengths(directions, dim))


@dataclass(frozen=True)
class _WeightNorm:
    """The hook that works a weight out before each call."""

    name: str
    dim: int | None

    def weight(self, module: Module) -> Tensor:
        lengths, directions = (getattr(module, f"{self.name}_{part}") for part in "gv")
        return _joined(lengths, directions, self.dim)

    def __call__(self, module: Module, args: object = None) -> None:
        setattr(module, self.name, self.weight(module))


def weight_norm(module: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """Replace a parameter with its lengths, `name_g`, and its directions, `name_v`.

    There is one length for each index along `dim`.

    >>> list(rushlight.nn.utils.weight_norm(rushlight.nn.Linear(2, 3)).state_dict())
    ['bias', 'weight_g', 'weight_v']
    """
    hook = _WeightNorm(name, dim)
    for part, parameter in zip("gv", _split(module, name, dim), strict=True):
        module.register_parameter(f"{name}_{part}", parameter.requires_grad_())
    module.register_forward_pre_hook(hook)
    hook(module)
    return module


def remove_weight_norm(module: Layer, name: str = "weight") -> Layer:
    """Undo `weight_norm`, keeping the weight's present value.

    >>> layer = rushlight.nn.utils.weight_norm(rushlight.nn.Linear(2, 3))
    >>> list(rushlight.nn.utils.remove_weight_norm(layer).state_dict())
    ['bias', 'weight']
    """
    for key, (hook, *_) in module._forward_pre_hooks.items():
        if isinstance(hook, _WeightNorm) and hook.name == name:
            setattr(module, name, Parameter(hook.weight(module)))
            delattr(module, f"{name}_g")
            delattr(module, f"{name}_v")
            del module._forward_pre_hooks[key]
            return module
    raise ValueError(f"remove_weight_norm: {type(module).__name__} has no weight norm on {name!r}")


class _Parametrization(Module):
    """Holds a weight's lengths and directions. Calling it gives the weight."""

    def __init__(self, lengths: Parameter, directions: Parameter, dim: int | None) -> None:
        super().__init__()
        self.original0, self.original1, self.dim = lengths, directions, dim

    def forward(self) -> Tensor:
        return _joined(self.original0, self.original1, self.dim)

    def right_inverse(self, value: Tensor) -> None:
        """Make the weight this, as assigning to it does."""
        if value.dtype is not self.original1.dtype:
            raise ValueError(f"the weight has type {self.original1.dtype}, not {value.dtype}")
        self.original0.data, self.original1.data = _lengths(value, self.dim), value


def _rename_older_keys(name: str, state: dict[str, Tensor], prefix: str, *rest: object) -> None:
    for number, part in enumerate("gv"):
        if (key := f"{prefix}{name}_{part}") in state:
            state[f"{prefix}parametrizations.{name}.original{number}"] = state.pop(key)


def parametrized_weight_norm(module: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """Do `nn.utils.weight_norm`, but work the weight out at each use. Either form's state loads.

    >>> layer = rushlight.nn.utils.parametrizations.weight_norm(rushlight.nn.Linear(2, 3, False))
    >>> list(layer.state_dict())
    ['parametrizations.weight.original0', 'parametrizations.weight.original1']
    """
    holder = _Parametrization(*_split(module, name, dim), dim)
    if "parametrizations" not in module._modules:
        module.parametrizations = ModuleDict()
    module.parametrizations[name] = holder
    module._register_load_state_dict_pre_hook(functools.partial(_rename_older_keys, name))
    return module


def remove_parametrizations(
    module: Layer, tensor_name: str, leave_parametrized: bool = True
) -> Layer:
    """Undo `parametrizations.weight_norm`, keeping the weight's present value.

    >>> layer = rushlight.nn.utils.parametrizations.weight_norm(rushlight.nn.Linear(2, 3, False))
    >>> list(rushlight.nn.utils.parametrize.remove_parametrizations(layer, "weight").state_dict())
    ['weight']
    """
    if tensor_name not in module._modules.get("parametrizations", ()):
        raise ValueError(f"remove_parametrizations: {tensor_name!r} is not parametrized")
    if not leave_parametrized:
        raise ValueError("remove_parametrizations: the weight has no single original to go back to")
    holder = module.parametrizations.pop(tensor_name)
    if not len(module.parametrizations):
        del module.parametrizations
    module.register_parameter(tensor_name, Parameter(holder(), holder.original1.requires_grad))
    return module
