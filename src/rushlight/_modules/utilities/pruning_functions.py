"""Pruning a module's parameters in place. An `amount` is a count, or a share of what is left."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..._ops.creation import ones_like
from ..._tensor import Tensor
from ..module import Module
from . import pruning
from .parametrizing import Layer
from .pruning import Amount, BasePruningMethod
from .vectors import parameters_to_vector


def identity(module: Layer, name: str) -> Layer:
    """Give a parameter a mask of ones.

    >>> list(rushlight.nn.utils.prune.identity(rushlight.nn.RMSNorm(2), "weight").state_dict())
    ['weight_orig', 'weight_mask']
    """
    pruning.Identity.apply(module, name)
    return module


def random_unstructured(module: Layer, name: str, amount: Amount) -> Layer:
    """Prune some elements at random.

    >>> layer = rushlight.nn.RMSNorm(4)
    >>> rushlight.nn.utils.prune.random_unstructured(layer, "weight", 0.5).weight_mask.sum()
    tensor(2.)
    """
    pruning.RandomUnstructured.apply(module, name, amount)
    return module


def l1_unstructured(
    module: Layer, name: str, amount: Amount, importance_scores: Tensor | None = None
) -> Layer:
    """Prune the elements that are nearest to zero, or whose scores are.

    >>> layer, scores = rushlight.nn.RMSNorm(2), rushlight.tensor([1.0, 5.0])
    >>> rushlight.nn.utils.prune.l1_unstructured(layer, "weight", 1, scores).weight_mask
    tensor([0., 1.])
    """
    pruning.L1Unstructured.apply(module, name, amount, importance_scores=importance_scores)
    return module


def random_structured(module: Layer, name: str, amount: Amount, dim: int) -> Layer:
    """Prune some of the slices along `dim` at random.

    >>> layer = rushlight.nn.Linear(2, 3)
    >>> rushlight.nn.utils.prune.random_structured(layer, "weight", 1, 0).weight_mask.sum(0)
    tensor([2., 2.])
    """
    pruning.RandomStructured.apply(module, name, amount, dim)
    return module


def ln_structured(
    module: Layer,
    name: str,
    amount: Amount,
    n: Any,
    dim: int,
    importance_scores: Tensor | None = None,
) -> Layer:
    """Prune the slices along `dim` that have the least norms of order `n`, or whose scores do.

    >>> layer = rushlight.nn.Linear(2, 3)
    >>> rushlight.nn.utils.prune.ln_structured(layer, "weight", 2, n=1, dim=0).weight_mask.sum(0)
    tensor([1., 1.])
    """
    pruning.LnStructured.apply(module, name, amount, n, dim, importance_scores=importance_scores)
    return module


def custom_from_mask(module: Layer, name: str, mask: Tensor) -> Layer:
    """Prune where a mask is zero.

    >>> layer, mask = rushlight.nn.RMSNorm(2), rushlight.tensor([1, 0])
    >>> rushlight.nn.utils.prune.custom_from_mask(layer, "weight", mask).weight.tolist()
    [1.0, 0.0]
    """
    pruning.CustomFromMask.apply(module, name, mask)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]],
    pruning_method: type[BasePruningMethod],
    importance_scores: dict[tuple[Module, str], Tensor] | None = None,
    **kwargs: Any,
) -> None:
    """Prune several (module, name) parameters as if they were one vector.

    >>> prune, layers = rushlight.nn.utils.prune, [rushlight.nn.Linear(2, 3) for _ in range(2)]
    >>> prune.global_unstructured([(n, "weight") for n in layers], prune.L1Unstructured, amount=5)
    >>> sum(layer.weight_mask.sum() for layer in layers)
    tensor(7.)
    """
    method, places = pruning_method(**kwargs), list(parameters)
    if method.PRUNING_TYPE != "unstructured":
        raise TypeError(f"the method must be unstructured, but it is {method.PRUNING_TYPE!r}")
    method._tensor_name, tensors = "all", [getattr(*place) for place in places]
    pairs = list(zip(places, tensors, strict=True))
    scores = [(importance_scores or {}).get(place, own).detach() for place, own in pairs]
    masks = [getattr(module, f"{name}_mask", ones_like(own)) for (module, name), own in pairs]
    whole = pruning.PruningContainer(method).compute_mask(
        *map(parameters_to_vector, (scores, masks))
    )
    for (place, own), mask in zip(pairs, whole.split([t.numel() for t in tensors]), strict=True):
        custom_from_mask(*place, mask.view(own.shape))


def remove(module: Layer, name: str) -> Layer:
    """Make a parameter's pruning permanent, and drop its mask.

    >>> prune = rushlight.nn.utils.prune
    >>> layer = prune.l1_unstructured(rushlight.nn.RMSNorm(2), "weight", 2)
    >>> dict(prune.remove(layer, "weight").state_dict())
    {'weight': tensor([0., 0.])}
    """
    if (found := pruning.method_for(module, name)) is None:
        raise ValueError(f"{name!r} of {module._get_name()} is not pruned")
    found[1].remove(module)
    del module._forward_pre_hooks[found[0]]
    return module


def is_pruned(module: Module) -> bool:
    """Say whether a module, or any below it, has a pruned parameter.

    >>> rushlight.nn.utils.prune.is_pruned(rushlight.nn.Linear(2, 3))
    False
    """
    hooks = [hook for each in module.modules() for hook in each._forward_pre_hooks.values()]
    return any(isinstance(hook, BasePruningMethod) for hook in hooks)
