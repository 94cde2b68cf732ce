"""Tensors of a module that are worked out, at each use, from others that it stores.

The module keeps its class, and so can still be pickled. Looking up an attribute that it lacks leads
to its `parametrizations`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from ..._autograd.modes import no_grad
from ..._tensor import Tensor
from ..containers import ModuleDict, ModuleList
from ..module import Module
from ..parameter import Parameter

Layer = TypeVar("Layer", bound=Module)

_cache: ContextVar[dict[Module, Tensor] | None] = ContextVar("cache", default=None)


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Work out each parametrized tensor only once within a block, as a recurrent loop wants.

    >>> layer = rushlight.nn.utils.parametrizations.weight_norm(rushlight.nn.Linear(2, 3))
    >>> with rushlight.nn.utils.parametrize.cached():
    ...     layer.weight is layer.weight
    True
    """
    token = _cache.set({} if (outer := _cache.get()) is None else outer)
    try:
        yield
    finally:
        _cache.reset(token)


def _check_alike(result: object, like: Tensor, source: str, same_shape: bool = True) -> None:
    if not isinstance(result, Tensor):
        raise ValueError(f"{source} must return a tensor, not a {type(result).__name__}")
    if result.dtype is not like.dtype or (same_shape and result.shape != like.shape):
        raise ValueError(
            f"{source} gave {result.dtype} of shape {list(result.shape)} in place of {like.dtype} "
            f"of shape {list(like.shape)}"
        )


def _inverted(module: Module, value: Any) -> Any:
    """Apply a module's `right_inverse`, if it has one that works."""
    if hasattr(module, "right_inverse"):
        with contextlib.suppress(NotImplementedError):
            return module.right_inverse(value)
    return value


def keep(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


class ParametrizationList(ModuleList):
    """The modules that make a tensor in turn, and what the first takes.

    That is its `original`, or else its `original0`, `original1` and so on.

    >>> layer = rushlight.nn.utils.parametrizations.weight_norm(rushlight.nn.Linear(2, 3))
    >>> layer.parametrizations.weight.original0.shape
    torch.Size([3, 1])
    """

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not len(modules):
            raise ValueError("a ParametrizationList needs at least one module")
        super().__init__(modules)
        self.unsafe, like = unsafe, original.detach()
        with no_grad():
            stored: Any = original
            for module in reversed(modules):
                stored = _inverted(module, stored)
            self.is_tensor = isinstance(stored, Tensor)
            if self.is_tensor:
                _check_alike(stored, original, "right_inverse", same_shape=False)
                original.data, stored = stored, [original]
            elif not (isinstance(stored, Sequence) and all(isinstance(t, Tensor) for t in stored)):
                raise ValueError("right_inverse must return a tensor, or a sequence of tensors")
            elif isinstance(original, Parameter):
                stored = [Parameter(each, original.requires_grad) for each in stored]
            else:
                stored = [each.detach().requires_grad_(original.requires_grad) for each in stored]
        self.ntensors = len(stored)
        for name, tensor in zip(self._names_(), stored, strict=True):
            keep(self, name, tensor)
        try:
            if not unsafe:
                _check_alike(self(), like, "unless it is unsafe, a parametrization")
        except BaseException:
            original.data = like
            raise

    def _names_(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{n}" for n in range(self.ntensors)]

    def _originals_(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._names_()]

    def _current_(self) -> Tensor:
        if (cache := _cache.get()) is None:
            return self()  # type: ignore[no-any-return]
        if self not in cache:
            cache[self] = self()
        return cache[self]

    def forward(self) -> Tensor:
        first, *rest = self
        value: Tensor = first(*self._originals_())
        for module in rest:
            value = module(value)
        return value

    @no_grad()
    def right_inverse(self, value: Any) -> None:
        """Set the originals so that they make this tensor, as assigning to it does.

        >>> layer = rushlight.nn.utils.parametrizations.weight_norm(rushlight.nn.Linear(2, 1))
        >>> layer.weight = rushlight.tensor([[3.0, 4.0]])
        >>> layer.parametrizations.weight.original0.item()
        5.0
        """
        for module in reversed(list(self)):
            if not hasattr(module, "right_inverse"):
                raise RuntimeError(f"the parametrization {module._get_name()} has no right_inverse")
            value = module.right_inverse(value)
        values = [value] if self.is_tensor else value
        if not isinstance(values, Sequence) or len(values) != self.ntensors:
            raise ValueError(f"right_inverse must return {self.ntensors} tensors, as it first did")
        pairs = list(zip(self._originals_(), values, strict=True))
        for original, new in pairs:
            _check_alike(new, original, "right_inverse", same_shape=False)
        for original, new in pairs:
            original.data = new


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Say whether a module has any parametrized tensor, or one of this name.

    >>> rushlight.nn.utils.parametrize.is_parametrized(rushlight.nn.Linear(2, 3))
    False
    """
    holders = getattr(module, "parametrizations", None)
    if not isinstance(holders, ModuleDict):
        return False
    return len(holders) > 0 if tensor_name is None else tensor_name in holders


def register_parametrization(
    module: Layer, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Layer:
    """Make a parameter or a buffer the result of another module, which gets what is stored.

    If that has a `right_inverse`, it gives what to store, now and when the tensor is assigned to.
    Unless it is `unsafe`, it must keep the shape and the type.

    >>> layer = rushlight.nn.Linear(2, 3)
    >>> parametrize = rushlight.nn.utils.parametrize
    >>> _ = parametrize.register_parametrization(layer, "weight", rushlight.nn.Softplus())
    >>> bool((layer.weight > 0).all()), list(layer.state_dict())
    (True, ['bias', 'parametrizations.weight.original'])
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            given = getattr(module, tensor_name)
            _check_alike(made := parametrization(given), given, "a parametrization")
            _check_alike(_inverted(parametrization, made), given, "right_inverse")
        holder = module.parametrizations[tensor_name].append(parametrization)
        holder.unsafe |= unsafe
        return module
    if tensor_name not in module._parameters and tensor_name not in module._buffers:
        raise ValueError(f"{module._get_name()} has no parameter or buffer named {tensor_name!r}")
    holder = ParametrizationList([parametrization], getattr(module, tensor_name), unsafe)
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = holder
    return module


def remove_parametrizations(
    module: Layer, tensor_name: str, leave_parametrized: bool = True
) -> Layer:
    """Store a tensor plainly again, with its present value or else with its original's.

    >>> layer = rushlight.nn.utils.parametrizations.weight_norm(rushlight.nn.Linear(2, 3, False))
    >>> list(rushlight.nn.utils.parametrize.remove_parametrizations(layer, "weight").state_dict())
    ['weight']
    """
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"remove_parametrizations: {tensor_name!r} is not parametrized")
    holder = module.parametrizations[tensor_name]
    kept = holder._originals_()[0]
    if leave_parametrized:
        with no_grad():
            value = getattr(module, tensor_name)
        if holder.is_tensor:  # An optimiser may hold it.
            _check_alike(value, kept, "to be left in place, a parametrization", same_shape=False)
            kept.data = value
        else:
            kept = Parameter(value, kept.requires_grad) if isinstance(kept, Parameter) else value
    elif not holder.is_tensor:
        raise ValueError("remove_parametrizations: the tensor has no single original to go back to")
    del module.parametrizations[tensor_name]
    if not is_parametrized(module):
        del module.parametrizations
    keep(module, tensor_name, kept)
    return module


def type_before_parametrizations(module: Module) -> type:
    """Return a module's class, which parametrizing it does not change.

    >>> rushlight.nn.utils.parametrize.type_before_parametrizations(rushlight.nn.ReLU()).__name__
    'ReLU'
    """
    return type(module)


def transfer_parametrizations_and_params(
    from_module: Module, to_module: Layer, tensor_name: str | None = None
) -> Layer:
    """Let another module share one parametrized tensor of a module's, or all of them.

    >>> layer = rushlight.nn.utils.parametrizations.weight_norm(rushlight.nn.Linear(2, 3))
    >>> transfer = rushlight.nn.utils.parametrize.transfer_parametrizations_and_params
    >>> transfer(layer, rushlight.nn.Linear(2, 3)).weight.equal(layer.weight)
    True
    """
    if not is_parametrized(from_module):
        return to_module
    for name in list(from_module.parametrizations) if tensor_name is None else [tensor_name]:
        source = from_module.parametrizations[name]
        if not hasattr(to_module, name):
            setattr(to_module, name, Parameter(getattr(from_module, name)))
        for each in source:
            register_parametrization(to_module, name, each)
        for original in source._names_():
            setattr(to_module.parametrizations[name], original, getattr(source, original))
    return to_module
