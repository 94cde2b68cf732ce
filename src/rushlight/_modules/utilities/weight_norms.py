"""Weights that are kept as a length and a direction, as many audio models' are."""

from __future__ import annotations

import functools
from typing import Any

from ..._autograd.modes import no_grad
from ..._core.layout import wrap_dim
from ..._dispatch import op
from ..._tensor import Tensor
from ..module import Module
from ..parameter import Parameter
from .parametrizing import Layer, ParametrizationList, register_parametrization
from .refreshing import Refresher, check_plain_parameter


def lengths_of(weight: Tensor, dim: int | None, p: float = 2) -> Tensor:
    if dim is None or dim == -1:  # To PyTorch, -1 means the whole weight too.
        return weight.norm(p)
    others = [other for other in range(weight.ndim) if other != wrap_dim(dim, weight.ndim)]
    return weight.norm(p, others, True) if others else weight.abs()


@op
def _weight_norm(lengths: Tensor, directions: Tensor, dim: int | None) -> Tensor:
    return directions * (lengths / lengths_of(directions, dim))


class WeightNorm(Refresher):
    """The hook of `nn.utils.weight_norm`, which works the weight out before each call.

    >>> layer = rushlight.nn.utils.weight_norm(rushlight.nn.Linear(2, 3))
    >>> [hook.name for hook in layer._forward_pre_hooks.values()]
    ['weight']
    """

    _suffixes_ = ("g", "v")

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, -1 if dim is None else dim

    def compute_weight(self, module: Module) -> Tensor:
        lengths, directions = self._parts_(module)
        return _weight_norm(lengths, directions, self.dim)

    @staticmethod
    def apply(module: Module, name: str, dim: int | None) -> WeightNorm:
        """Do `weight_norm`, and return the hook.

        >>> from rushlight.nn.utils.weight_norm import WeightNorm
        >>> WeightNorm.apply(rushlight.nn.Linear(2, 3), "weight", 0).dim
        0
        """
        weight, hook = check_plain_parameter("weight_norm", module, name), WeightNorm(name, dim)
        with no_grad():
            parts = Parameter(lengths_of(weight, dim)), Parameter(weight)
        hook._install_(module, *parts)
        hook(module)
        return hook


def weight_norm(module: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """Replace a parameter with its lengths, `name_g`, and its directions, `name_v`.

    There is one length for each index along `dim`.

    >>> list(rushlight.nn.utils.weight_norm(rushlight.nn.Linear(2, 3)).state_dict())
    ['bias', 'weight_g', 'weight_v']
    """
    WeightNorm.apply(module, name, dim)
    return module


def remove_weight_norm(module: Layer, name: str = "weight") -> Layer:
    """Undo `weight_norm`, keeping the weight's present value.

    >>> layer = rushlight.nn.utils.weight_norm(rushlight.nn.Linear(2, 3))
    >>> list(rushlight.nn.utils.remove_weight_norm(layer).state_dict())
    ['bias', 'weight']
    """
    WeightNorm._uninstall_(module, name)
    return module


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return _weight_norm(weight_g, weight_v, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return lengths_of(weight, self.dim), weight


class _Parametrization(Module):
    """Pickles from 0.1 have this in place of a `ParametrizationList` of one `_WeightNorm`."""

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        self.add_module("0", _WeightNorm(vars(self).pop("dim")))
        vars(self).update(unsafe=True, is_tensor=False, ntensors=2)
        self.__class__ = ParametrizationList  # type: ignore[assignment]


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
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module._register_load_state_dict_pre_hook(functools.partial(_rename_older_keys, name))
    return module
