"""Modules as functions of their parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._modules.module import Module
from .._modules.norms import _BatchNorm
from .._ops.shaping import stack
from .._prims import Tensor

_ABSENT = object()


def _swap(module: Module, path: str, tensor: Any) -> Any:
    """Put a tensor, or nothing, at a dotted path, and return what was there."""
    prefix, _, name = path.rpartition(".")
    holder = module.get_submodule(prefix)
    if holder._table_with_(name) == "_modules":
        raise TypeError(f"functional_call: {path!r} is a module, and not a tensor")
    if (table := holder._table_with_(name)) is not None:
        members = vars(holder)[table]
        former, members[name] = members[name], tensor
        return former
    former = getattr(holder, name, _ABSENT)
    if tensor is _ABSENT:
        delattr(holder, name)
    else:
        setattr(holder, name, tensor)
    return former


def _members(module: Module) -> dict[str, Tensor]:
    """Return the parameters and buffers under all their names."""
    parameters = module.named_parameters(remove_duplicate=False)
    return dict([*parameters, *module.named_buffers(remove_duplicate=False)])


def _with_ties(members: dict[str, Tensor], given: dict[str, Any]) -> dict[str, Any]:
    """Add a value under each other name of a tensor that is being replaced."""
    chosen: dict[int, str] = {}
    for name in given.keys() & members.keys():
        first = chosen.setdefault(id(members[name]), name)
        if given[first] is not given[name]:
            raise ValueError(
                f"functional_call got multiple values for keys {sorted([first, name])}, which are "
                "tied. Consider using tie_weights=False"
            )
    return given | {name: given[chosen[id(x)]] for name, x in members.items() if id(x) in chosen}


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: dict[str, Tensor] | Sequence[dict[str, Tensor]],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call a module with other tensors in place of the parameters and buffers at some paths.

    With `tie_weights`, one that has several paths is replaced at them all. If `strict`, the paths
    must be just the module's.

    >>> layer = rushlight.nn.Linear(2, 1, bias=False)
    >>> rushlight.func.functional_call(layer, {"weight": rushlight.ones(1, 2)}, rushlight.ones(2))
    tensor([2.])
    """
    given = _joined(parameter_and_buffer_dicts)
    for name, tensor in given.items():
        if not isinstance(tensor, Tensor | None):
            raise TypeError(f"functional_call: {name!r} is {type(tensor)}, and not a tensor")
    members = _members(module) if tie_weights or strict else {}
    replacements = _with_ties(members, given) if tie_weights else given
    if strict and replacements.keys() != members.keys():
        raise RuntimeError(
            f"Error(s) in reparametrizing for {module._get_name()}: Unexpected key(s): "
            f"{sorted(replacements.keys() - members.keys())}. Missing key(s): "
            f"{sorted(members.keys() - replacements.keys())}."
        )
    args = () if args is None else args if isinstance(args, tuple) else (args,)
    originals = {}
    try:
        for name, tensor in replacements.items():
            originals[name] = _swap(module, name, tensor)
        return module(*args, **kwargs or {})
    finally:
        # A module that is reached by two paths was swapped twice, so the order matters.
        latest = {name: _swap(module, name, originals[name]) for name in reversed(originals)}
        given.update({name: latest[name] for name in given if name in latest})


def _joined(dicts: Any) -> dict[str, Any]:
    if isinstance(dicts, dict):
        return dicts
    if not (isinstance(dicts, Sequence) and all(isinstance(each, dict) for each in dicts)):
        raise ValueError(
            "Expected parameter_and_buffer_dicts to be a dict, or a list/tuple of dicts, but got "
            f"{type(dicts)}"
        )
    joined: dict[str, Any] = {}
    for each in dicts:
        if repeated := sorted(joined.keys() & each.keys()):
            raise ValueError(
                f"{repeated} appeared in multiple dictionaries; behavior of functional call is "
                "ambiguous"
            )
        joined |= each
    return joined


def stateless_call(
    module: Module,
    parameters_and_buffers: dict[str, Tensor],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Do `func.functional_call`, under its older name.

    >>> rushlight.nn.utils.stateless.functional_call(rushlight.nn.ReLU(), {}, rushlight.ones(1))
    tensor([1.])
    """
    return functional_call(
        module, parameters_and_buffers, args, kwargs, tie_weights=tie_weights, strict=strict
    )


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the parameters of some like modules, and their buffers, stacked as new leaves.

    >>> layers = [rushlight.nn.Linear(2, 3) for _ in range(4)]
    >>> rushlight.func.stack_module_state(layers)[0]["weight"].shape
    torch.Size([4, 3, 2])
    """
    if not len(models):
        raise RuntimeError("stack_module_state: Expected at least one model, got 0.")
    if len({model.training for model in models}) > 1:
        raise RuntimeError(
            "stack_module_state: Expected all models to have the same training/eval mode."
        )
    if len(set(map(type, models))) > 1:
        raise RuntimeError("stack_module_state: Expected all models to be of the same class.")
    parameters = _stacked([dict(model.named_parameters()) for model in models])
    return parameters, _stacked([dict(model.named_buffers()) for model in models])


def _stacked(states: Sequence[dict[str, Any]]) -> dict[str, Tensor]:
    stacks = {}
    for name, first in states[0].items():
        tensors = [state[name] for state in states]
        if any(each.requires_grad != first.requires_grad for each in tensors):
            raise RuntimeError(f"Expected {name} from each model to have the same .requires_grad")
        stacks[name] = stack([each.detach() for each in tensors]).requires_grad_(
            first.requires_grad
        )
    return stacks


def replace_all_batch_norm_modules_(root: Module) -> Module:
    """Have each batch norm in a module keep no running statistics, which `vmap` cannot update.

    >>> layer = rushlight.func.replace_all_batch_norm_modules_(rushlight.nn.BatchNorm1d(2))
    >>> print(layer.running_mean)
    None
    """
    for module in root.modules():
        if isinstance(module, _BatchNorm) and module.track_running_stats:
            module.running_mean = module.running_var = module.num_batches_tracked = None
            module.track_running_stats = False
    return root
