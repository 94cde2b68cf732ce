"""Elementwise ops that leave zeros as they are, and sums and products of whole tensors."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Number
from typing import Any

from ..._core import layout
from ..._prims import Tensor
from ..shaping import cat
from .contents import as_it_is, contents_of, is_sparse, with_values
from .conversion import add_into, fitter, to_dense
from .copies import stand_in
from .history import Entries, at, built, distinct_entries, entries, is_followed, linked, ordered
from .pattern import Pattern
from .shaping import broadcast_to


def on_values(input: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    pattern, values = distinct_entries(input)
    result = function(values)
    is_view = result._storage is values._storage
    return built(contents_of(input).form, (pattern, result.clone() if is_view else result), True)


def unary(name: str) -> Callable[..., Tensor]:
    def form(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return on_values(input, lambda values: getattr(values, name)(*args, **kwargs))

    return form


def _linear(name: str, input: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply a function that is its own adjoint. The entries need not be distinct."""
    contents = contents_of(input)
    return linked(name, with_values(contents, function(contents.flat_values)), (input, function))


def neg(input: Tensor) -> Tensor:
    return _linear("neg", input, lambda each: -each)


def conj(input: Tensor) -> Tensor:
    return (
        _linear("conj", input, lambda each: each.conj_physical()) if input.is_complex() else input
    )


def _is_scalar(thing: Any) -> bool:
    return (
        not (is_sparse(thing) or thing.ndim)
        if isinstance(thing, Tensor)
        else isinstance(thing, Number)
    )


def _refuse_filling(what: str) -> None:
    raise RuntimeError(f"{what} would make a sparse tensor dense; use to_dense() first")


def pow(input: Tensor, exponent: Any) -> Tensor:
    if not (is_sparse(input) and _is_scalar(exponent)) or exponent == 0:
        _refuse_filling("any power but one number that is not 0")
    return on_values(input, lambda values: values**exponent)


def clamp(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    limits = [0 if each is None else each for each in (min, max)]
    if not (all(map(_is_scalar, limits)) and limits[0] <= 0 <= limits[1]):
        _refuse_filling("a range without 0")
    return on_values(input, lambda values: values.clamp(min, max))


def _conjugate(thing: Any) -> Any:
    return thing.conj() if isinstance(thing, Tensor) else thing.conjugate()


def div(input: Tensor, other: Any, *, rounding_mode: Any = None) -> Tensor:
    if not (is_sparse(input) and _is_scalar(other)):
        raise RuntimeError("Sparse division requires a scalar or zero-dim dense tensor divisor")
    contents = contents_of(input)
    if rounding_mode is not None or is_followed(other):
        return on_values(input, lambda values: values.div(other, rounding_mode=rounding_mode))
    result, fit = with_values(contents, contents.flat_values / other), fitter(input)
    return linked("div", result, (input, lambda grad: fit(grad / _conjugate(other))), saved=[other])


def _check_alike(input: Tensor, other: Tensor) -> None:
    ranks = [len(contents_of(each).sizes) for each in (input, other)]
    if input.shape != other.shape or ranks[0] != ranks[1]:
        raise RuntimeError(
            f"the sparse tensors have shapes {list(input.shape)} and {list(other.shape)}, with "
            f"{ranks[0]} and {ranks[1]} sparse dimensions, but those must match"
        )


def _product(input: Tensor, other: Any) -> Tensor:
    if _is_scalar(other):
        return with_values(contents_of(input), contents_of(input).flat_values * other)
    if not isinstance(other, Tensor):
        raise TypeError(f"expected a tensor or a number, but got {type(other).__name__}")
    shape = layout.broadcast_shapes(input.shape, other.shape)
    contents = contents_of(input := broadcast_to(input, shape))
    if not is_sparse(other):
        factors = at(other.expand(shape), contents.pattern)
        return with_values(contents, contents.flat_values * factors)
    _check_alike(input, other := broadcast_to(other, shape))
    own, theirs = distinct_entries(input), entries(other).merged()
    places, is_found = theirs.pattern.find(own.pattern)
    pattern, values = own.selected(shared := is_found.nonzero()[:, 0])
    return ordered(contents.form, Entries(pattern, values * theirs.values[places[shared]]))


def mul(input: Any, other: Any) -> Tensor:
    if not is_sparse(input):
        input, other = other, input
    operands = [as_it_is(input), as_it_is(other)]
    result = _product(*[each.detach() if isinstance(each, Tensor) else each for each in operands])

    def link(own: Any, factor: Any) -> tuple[Any, Any]:
        fit = fitter(own)
        return own, lambda grad: fit(grad * _conjugate(factor))

    pairs = [pair for pair in (operands, operands[::-1]) if is_followed(pair[0])]
    return linked(
        "mul", result, *[link(*pair) for pair in pairs], saved=[pair[1] for pair in pairs]
    )


def _scaled(tensor: Any, alpha: Any) -> Any:
    return tensor if alpha == 1 else tensor * alpha


def _sum(input: Tensor, other: Tensor, alpha: Any) -> Tensor:
    _check_alike(input, other)
    first, second = contents_of(input), contents_of(other)
    values = first.flat_values, _scaled(second.flat_values, alpha)
    if first.pattern is second.pattern:
        return with_values(first, values[0] + values[1])
    coordinates = cat([first.pattern.coordinates, second.pattern.coordinates], 1)
    parts = Entries(Pattern(first.sizes, coordinates), cat(values))
    is_merged = first.form.is_compressed or (first.is_coalesced and second.is_coalesced)
    # Merging when there are more entries than places keeps a long sum from growing for ever.
    if is_merged or parts.values.numel() > input.numel():
        return ordered(first.form, parts)
    return built(first.form, parts)


def _check_addends(name: str, input: Any, other: Any, alpha: Any) -> None:
    if not (isinstance(input, Tensor) and isinstance(other, Tensor)):
        _refuse_filling("adding a number")
    if not (input.is_floating_point() and other.is_floating_point()):  # The dense op may refuse.
        first, second = (stand_in(each).new_empty(0) for each in (input, other))
        getattr(first, name)(second, alpha=alpha)


def _added(input: Tensor, other: Tensor, alpha: Any) -> Tensor:
    if not (is_sparse(input) and is_sparse(other)):
        first, second = (to_dense(each, masked_grad=False) for each in (input, other))
        return first.add(second, alpha=alpha)
    fit = fitter(other)
    links = (input, fitter(input)), (other, lambda grad: fit(_scaled(grad, _conjugate(alpha))))
    return linked("add", _sum(input, other, alpha), *links)


def add(input: Any, other: Any, *, alpha: Any = 1) -> Tensor:
    _check_addends("add", input, other, alpha)
    return _added(input, other, alpha)


def sub(input: Any, other: Any, *, alpha: Any = 1) -> Tensor:
    _check_addends("sub", input, other, alpha)
    return _added(input, other, -alpha)


def add_to_dense(input: Tensor, other: Tensor, alpha: Any) -> Tensor:
    """Add in place, and touch only the elements where `other` has entries."""
    if input.shape != other.shape or input.dtype is not other.dtype or is_followed(other):
        return input.add_(to_dense(other, masked_grad=False), alpha=alpha)
    pattern, values = entries(other)
    return add_into(input, Entries(pattern, _scaled(values, alpha)))
