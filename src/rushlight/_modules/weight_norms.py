"""Weights that are kept as a length and a direction, as many audio models' are."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

from .._tensor import Tensor
from .module import Module
from .parameter import Parameter

Layer = TypeVar("Layer", bound=Module)


class _WeightNorm(NamedTuple):
    """The hook that works a weight out before each call."""

    name: str
    dim: int | None

    def lengths(self, weight: Tensor) -> Tensor:
        if self.dim in (None, -1):  # To PyTorch, -1 means the whole weight too.
            return weight.norm()
        others = [dim for dim in range(weight.ndim) if dim != range(weight.ndim)[self.dim or 0]]
        return weight.norm(2, others, True) if others else weight.abs()

    def weight(self, module: Module) -> Tensor:
        length, direction = getattr(module, f"{self.name}_g"), getattr(module, f"{self.name}_v")
        weight: Tensor = direction * (length / self.lengths(direction))
        return weight

    def __call__(self, module: Module, args: object = None) -> None:
        setattr(module, self.name, self.weight(module))


def weight_norm(module: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """Replace a parameter with its lengths, `name_g`, and its directions, `name_v`.

    There is one length for each index along `dim`.

    >>> list(rushlight.nn.utils.weight_norm(rushlight.nn.Linear(2, 3)).state_dict())
    ['bias', 'weight_g', 'weight_v']
    """
    hook, weight = _WeightNorm(name, dim), getattr(module, name)
    if not isinstance(weight, Parameter):
        raise RuntimeError(f"weight_norm: {name!r} is not a parameter, or is normalised already")
    delattr(module, name)
    module.register_parameter(f"{name}_g", Parameter(hook.lengths(weight)))
    module.register_parameter(f"{name}_v", Parameter(weight))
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
