"""Multiplying a parameter by a mask. The module stores `name_orig` and `name_mask`."""

from __future__ import annotations

import abc
import numbers
from collections.abc import Iterator
from typing import Any

from ..._autograd.modes import no_grad
from ..._core import dtypes
from ..._ops.creation import ones_like
from ..._ops.random import rand
from ..._tensor import Tensor
from ..module import Module

Amount = int | float  # A count, or a share from 0 to 1.


def _checked(amount: Amount) -> Amount:
    if not isinstance(amount, numbers.Real):
        raise TypeError(f"amount must be an int or a float, not {type(amount).__name__}")
    if not (amount >= 0 and (amount <= 1 or isinstance(amount, numbers.Integral))):
        raise ValueError(f"amount is {amount}, but it must be a count, or a share from 0 to 1")
    return amount


def _without_lowest(scores: Tensor, amount: Amount) -> Tensor:
    """Return whether each score is kept."""
    size = scores.numel()
    count = amount if isinstance(amount, numbers.Integral) else round(amount * size)
    if count > size:
        raise ValueError(f"amount is {count}, but there are only {size} to prune")
    lowest = scores.reshape(-1).topk(int(count), largest=False).indices
    return (
        scores.new_ones(size, dtype=dtypes.bool_).index_fill_(0, lowest, False).view(scores.shape)
    )


def method_for(module: Module, name: str) -> tuple[int, BasePruningMethod] | None:
    """Return the key and the hook that prune one of a module's parameters, if any does."""
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, BasePruningMethod) and hook._tensor_name == name:
            return key, hook
    return None


class BasePruningMethod(abc.ABC):
    """A way to choose a mask, and the hook that applies it. A subclass defines `compute_mask`.

    Its `PRUNING_TYPE` says what it sees of a tensor that is pruned already: the elements that are
    left if "unstructured", the slices along `dim` if "structured", or everything if "global".

    >>> class Alternate(rushlight.nn.utils.prune.BasePruningMethod):
    ...     PRUNING_TYPE = "unstructured"
    ...     def compute_mask(self, t, default_mask):
    ...         return default_mask * (rushlight.arange(len(t)) % 2)
    >>> Alternate().prune(rushlight.ones(4))
    tensor([0., 1., 0., 1.])
    """

    PRUNING_TYPE: str
    _tensor_name: str

    def __call__(self, module: Module, inputs: object = None) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    @abc.abstractmethod
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """Return the mask so far, with more zeros in it. `t` says how much each element matters.

        >>> method = rushlight.nn.utils.prune.L1Unstructured(1)
        >>> method.compute_mask(rushlight.tensor([3.0, -1.0]), rushlight.ones(2))
        tensor([1., 0.])
        """

    def apply_mask(self, module: Module) -> Tensor:
        """Return the pruned tensor.

        >>> layer = rushlight.nn.RMSNorm(2)
        >>> rushlight.nn.utils.prune.Identity.apply(layer, "weight").apply_mask(layer).tolist()
        [1.0, 1.0]
        """
        original: Tensor = getattr(module, f"{self._tensor_name}_orig")
        return getattr(module, f"{self._tensor_name}_mask").to(original.dtype) * original  # type: ignore[no-any-return]

    @classmethod
    def apply(
        cls,
        module: Module,
        name: str,
        *args: Any,
        importance_scores: Tensor | None = None,
        **kwargs: Any,
    ) -> BasePruningMethod:
        """Prune a parameter, or prune it further, with an instance made from these arguments."""
        method = cls(*args, **kwargs)
        method._tensor_name, present = name, getattr(module, name)
        scores = present if importance_scores is None else importance_scores
        if scores.shape != present.shape:
            raise AssertionError(
                f"importance_scores has shape {list(scores.shape)}, but {name!r} has "
                f"{list(present.shape)}"
            )
        if (earlier := method_for(module, name)) is None:
            original, mask = module._parameters[name], ones_like(present)
        else:
            is_several = isinstance(earlier[1], PruningContainer)
            method = PruningContainer(*earlier[1] if is_several else earlier[1:], method)  # type: ignore[misc]
            mask = getattr(module, f"{name}_mask").clone()
        with no_grad():
            mask = method.compute_mask(scores, default_mask=mask)
        if earlier is None:
            delattr(module, name)
            module.register_parameter(f"{name}_orig", original)
        else:
            del module._forward_pre_hooks[earlier[0]]
        module.register_buffer(f"{name}_mask", mask)
        module.register_forward_pre_hook(method)
        method(module)
        return method

    def prune(
        self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None
    ) -> Tensor:
        """Return a pruned copy of a tensor.

        >>> rushlight.nn.utils.prune.L1Unstructured(1).prune(rushlight.tensor([3.0, 1.0]))
        tensor([3., 0.])
        """
        scores = t if importance_scores is None else importance_scores
        if scores.shape != t.shape:
            raise AssertionError(f"importance_scores must have shape {list(t.shape)}")
        mask = ones_like(t) if default_mask is None else default_mask
        return t * self.compute_mask(scores, default_mask=mask)

    def remove(self, module: Module) -> None:
        """Store the pruned tensor as the parameter, and drop the mask. The hook itself stays.

        >>> layer = rushlight.nn.RMSNorm(2)
        >>> rushlight.nn.utils.prune.Identity.apply(layer, "weight").remove(layer)
        >>> list(layer.state_dict())
        ['weight']
        """
        name = self._tensor_name
        parameter = getattr(module, f"{name}_orig")
        parameter.data = self.apply_mask(module)
        delattr(module, f"{name}_orig")
        delattr(module, f"{name}_mask")
        setattr(module, name, parameter)


class PruningContainer(BasePruningMethod):
    """The methods that have pruned one tensor, in order. The last works on what the rest left.

    >>> prune, layer = rushlight.nn.utils.prune, rushlight.nn.RMSNorm(4)
    >>> len(prune.L1Unstructured.apply(prune.identity(layer, "weight"), "weight", 1))
    2
    """

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[BasePruningMethod, ...] = ()
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod) -> None:
        """Add a method, which must be for the same tensor.

        >>> prune = rushlight.nn.utils.prune
        >>> container = prune.PruningContainer()
        >>> container.add_pruning_method(prune.Identity.apply(rushlight.nn.RMSNorm(2), "weight"))
        >>> len(container)
        1
        """
        if not isinstance(method, BasePruningMethod):
            raise TypeError(f"{type(method).__name__} is not a BasePruningMethod")
        if (
            name := vars(self).setdefault("_tensor_name", method._tensor_name)
        ) != method._tensor_name:
            raise ValueError(f"the method is for {method._tensor_name!r}, and not for {name!r}")
        self._pruning_methods += (method,)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, idx: int) -> BasePruningMethod:
        return self._pruning_methods[idx]

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        method: Any = self._pruning_methods[-1]
        mask = default_mask.to(t.dtype, copy=True)
        left: list[Any] = [slice(None)] * t.ndim
        if method.PRUNING_TYPE == "unstructured":
            left = [mask == 1]
        elif method.PRUNING_TYPE == "structured":
            left[method.dim] = _by_slice(mask, method.dim).any(1)
        elif method.PRUNING_TYPE != "global":
            raise ValueError(f"PRUNING_TYPE cannot be {method.PRUNING_TYPE!r}")
        index = tuple(left)
        mask[index] = method.compute_mask(t[index], default_mask=mask[index]).to(mask.dtype)
        return mask


def _by_slice(tensor: Tensor, dim: int) -> Tensor:
    """Return a row for each index along `dim`."""
    if tensor.ndim < 2:
        raise ValueError(f"structured pruning needs at least 2 dimensions, not {tensor.ndim}")
    return tensor.movedim(dim, 0).flatten(1)


def _masking_slices(mask: Tensor, dim: int, scores: Tensor, amount: Amount) -> Tensor:
    return (mask.movedim(dim, -1) * _without_lowest(scores, amount)).movedim(-1, dim)


class Identity(BasePruningMethod):
    """Prunes nothing.

    >>> rushlight.nn.utils.prune.Identity().prune(rushlight.ones(2))
    tensor([1., 1.])
    """

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class RandomUnstructured(BasePruningMethod):
    """Prunes some elements at random.

    >>> rushlight.nn.utils.prune.RandomUnstructured(0.25).prune(rushlight.ones(8)).sum()
    tensor(6.)
    """

    PRUNING_TYPE = "unstructured"

    def __init__(self, amount: Amount) -> None:
        self.amount = _checked(amount)

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask * _without_lowest(rand(t.shape, device=t.device), self.amount)


class L1Unstructured(BasePruningMethod):
    """Prunes the elements that are nearest to zero.

    >>> rushlight.nn.utils.prune.L1Unstructured(1).prune(rushlight.tensor([1.0, -3.0]))
    tensor([ 0., -3.])
    """

    PRUNING_TYPE = "unstructured"

    def __init__(self, amount: Amount) -> None:
        self.amount = _checked(amount)

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask * _without_lowest(t.abs(), self.amount)


class RandomStructured(BasePruningMethod):
    """Prunes some of the slices along `dim` at random.

    >>> rushlight.nn.utils.prune.RandomStructured(1, dim=0).prune(rushlight.ones(3, 2)).sum(0)
    tensor([2., 2.])
    """

    PRUNING_TYPE = "structured"

    def __init__(self, amount: Amount, dim: int = -1) -> None:
        self.amount, self.dim = _checked(amount), dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        draws = rand(len(_by_slice(t, self.dim)), device=t.device)
        return _masking_slices(default_mask, self.dim, draws, self.amount)


class LnStructured(BasePruningMethod):
    """Prunes the slices along `dim` that have the least norms of order `n`.

    >>> rushlight.nn.utils.prune.LnStructured(1, 2).prune(rushlight.tensor([[1.0, 3.0]]))
    tensor([[0., 3.]])
    """

    PRUNING_TYPE = "structured"

    def __init__(self, amount: Amount, n: Any, dim: int = -1) -> None:
        self.amount, self.n, self.dim = _checked(amount), n, dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        norms = _by_slice(t, self.dim).norm(self.n, 1)
        return _masking_slices(default_mask, self.dim, norms, self.amount)


class CustomFromMask(BasePruningMethod):
    """Prunes where a given mask is zero.

    >>> rushlight.nn.utils.prune.CustomFromMask(rushlight.tensor([1, 0])).prune(rushlight.ones(2))
    tensor([1., 0.])
    """

    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if self.mask.shape != default_mask.shape:
            raise AssertionError(
                f"the mask has shape {list(self.mask.shape)}, not {list(default_mask.shape)}"
            )
        return default_mask * self.mask.to(default_mask.dtype)
