"""Einstein summation, as a series of matrix products."""

from __future__ import annotations

import itertools
import math
import operator
import re
import string
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, overload

from ..._core.layout import Shape
from ..._dispatch import op
from ..._prims import Tensor, cast, result_type, view
from .multiply import check_factors, product, sum_of_products

# A letter's label is its place in this string. An ellipsis's dimensions count up to -1.
_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_MOST_OPERANDS = 1024
_MOST_COMPARED = 32  # Choosing among all the factors would take cubic time.

Labels = tuple[int, ...]


class _Plan(NamedTuple):
    inputs: tuple[Labels, ...]
    output: Labels
    sizes: dict[int, int]
    pairs: tuple[tuple[int, int], ...]  # Which two factors to replace by their product, in turn.


class _Factor(NamedTuple):
    """A tensor with one distinct label for each dimension."""

    tensor: Tensor
    labels: Labels

    def arranged(self, labels: Sequence[int]) -> Tensor:
        """View the dimensions in this order, with size 1 for each label that is absent."""
        spec = self.tensor._spec
        own = dict(zip(self.labels, zip(spec.shape, spec.strides, strict=True), strict=True))
        shape, strides, following = [], [], 1
        for label in reversed(labels):
            size, stride = own.get(label, (1, following))
            shape.append(size)
            strides.append(stride)
            following = size * stride
        return view(self.tensor, tuple(shape[::-1]), tuple(strides[::-1]))


def _read_term(term: str, place: str) -> tuple[Labels, Labels | None]:
    """Return the labels before the ellipsis, and those after it if there is one."""
    before, ellipsis, after = term.partition("...")
    if stray := re.search("[^a-zA-Z]", before + after):
        raise RuntimeError(
            f"the subscripts {term!r} of {place} hold {stray[0]!r}, but may hold only letters and "
            "one '...'"
        )
    first, last = (tuple(map(_LETTERS.index, letters)) for letters in (before, after))
    return first, last if ellipsis else None


def _input_labels(term: str, number: int, rank: int) -> Labels:
    before, after = _read_term(term, f"operand {number}")
    spare = rank - len(before) - len(after or ())
    if spare < 0 or (spare and after is None):
        raise RuntimeError(
            f"the subscripts {term!r} do not fit operand {number}, which is {rank}-d"
        )
    return (*before, *range(-spare, 0), *(after or ()))


def _output_labels(term: str | None, inputs: Sequence[Labels]) -> Labels:
    used = [label for labels in inputs for label in labels]
    unnamed = range(min([0, *used]), 0)
    if term is None:
        return (*unnamed, *sorted(each for each in used if each >= 0 and used.count(each) == 1))
    before, after = _read_term(term, "the output")
    output = before if after is None else (*before, *unnamed, *after)
    for label in output:
        if label not in used or output.count(label) > 1:
            raise RuntimeError(
                f"the output subscript {_LETTERS[label]!r} must appear once in the output, and in "
                "at least one operand"
            )
    return output


def _label_sizes(inputs: Sequence[Labels], shapes: Sequence[Shape]) -> dict[int, int]:
    sizes: dict[int, int] = {}
    for number, (labels, shape) in enumerate(zip(inputs, shapes, strict=True)):
        for label, size in zip(labels, shape, strict=True):
            name = repr(_LETTERS[label]) if label >= 0 else f"dimension {label} of '...'"
            if size != (first := shape[labels.index(label)]):
                raise RuntimeError(
                    f"{name} repeats in operand {number} with sizes {first} and {size}, which must "
                    "be equal"
                )
            if sizes.setdefault(label, 1) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                raise RuntimeError(
                    f"{name} has size {size} in operand {number} and {sizes[label]} before it, "
                    "which must be equal or 1"
                )
    return sizes


def _greedy_pairs(
    inputs: Sequence[Labels], output: Labels, sizes: dict[int, int]
) -> list[tuple[int, int]]:
    """Always multiply the two factors that take the least work, and outer products last."""
    factors, pairs = [set(labels) for labels in inputs], []

    def cost(pair: tuple[int, int]) -> tuple[bool, int]:
        first, second = factors[pair[0]], factors[pair[1]]
        return first.isdisjoint(second), math.prod(sizes[label] for label in first | second)

    while len(factors) > 1:
        candidates = range(min(len(factors), _MOST_COMPARED))
        first, second = min(itertools.combinations(candidates, 2), key=cost)
        joined = factors.pop(second) | factors.pop(first)
        factors.insert(first, joined & set(output).union(*factors))
        pairs.append((first, second))
    return pairs


@lru_cache(maxsize=1 << 10)
def _plan(equation: str, shapes: tuple[Shape, ...]) -> _Plan:
    if len(shapes) > _MOST_OPERANDS:
        raise RuntimeError(f"{len(shapes)} operands are more than the limit of {_MOST_OPERANDS}")
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(shapes):
        raise RuntimeError(f"{equation!r} names {len(terms)} operands, but there are {len(shapes)}")
    inputs = tuple([_input_labels(term, n, len(shapes[n])) for n, term in enumerate(terms)])
    output, sizes = _output_labels(right if arrow else None, inputs), _label_sizes(inputs, shapes)
    return _Plan(inputs, output, sizes, tuple(_greedy_pairs(inputs, output, sizes)))


def _factor(tensor: Tensor, labels: Labels, plan: _Plan) -> _Factor:
    """Take the diagonal of each repeated label, drop what broadcasts, and put the output first."""
    strides: dict[int, int] = {}
    for label, size, stride in zip(labels, tensor._spec.shape, tensor._spec.strides, strict=True):
        if size == plan.sizes[label]:
            strides[label] = strides.get(label, 0) + stride
    kept = tuple([each for each in dict.fromkeys(plan.output + labels) if each in strides])
    shape = tuple([plan.sizes[label] for label in kept])
    return _Factor(view(tensor, shape, tuple([strides[label] for label in kept])), kept)


def _summed(factor: _Factor, needed: set[int]) -> _Factor:
    dims = [dim for dim, label in enumerate(factor.labels) if label not in needed]
    if not dims:
        return factor
    labels = tuple([label for label in factor.labels if label in needed])
    return _Factor(factor.tensor.sum(dims), labels)


def _multiply(left: _Factor, right: _Factor, needed: set[int], plan: _Plan) -> _Factor:
    """Multiply two factors, and sum over the labels that nothing else needs."""
    spared = needed | {label for label, size in plan.sizes.items() if size == 1}
    left = _summed(left, spared.union(right.labels))
    right = _summed(right, spared.union(left.labels))
    present = dict.fromkeys((*left.labels, *right.labels))
    kept = [each for each in dict.fromkeys((*plan.output, *present)) if each in present]
    summed = [label for label in kept if label not in spared]
    kept = [label for label in kept if label in needed]
    if not summed:
        return _Factor(left.arranged(kept) * right.arranged(kept), tuple(kept))
    dtype = result_type(left.tensor, right.tensor)
    if dtype._is_integer:  # An earlier sum may have widened one of them.
        left, right = (_Factor(cast(tensor, dtype), labels) for tensor, labels in (left, right))
    rows = [label for label in kept if label not in right.labels]
    columns = [label for label in kept if label not in left.labels]
    if not (rows or columns):
        check_factors(left.tensor._spec, right.tensor._spec)
        a, b = left.arranged(kept + summed), right.arranged(kept + summed)
        return _Factor(sum_of_products(a, b, tuple(range(len(kept), a.ndim))), tuple(kept))
    if rows and columns and kept.index(columns[-1]) < kept.index(rows[0]):
        left, right, rows, columns = right, left, columns, rows
    batch = [label for label in kept if label in left.labels and label in right.labels]
    shape = [plan.sizes[label] for label in batch]
    m, k, n = (math.prod([plan.sizes[each] for each in group]) for group in (rows, summed, columns))
    a = left.arranged(batch + rows + summed).reshape(*shape, m, k)
    b = right.arranged(batch + summed + columns).reshape(*shape, k, n)
    labels = (*batch, *rows, *columns)
    return _Factor(view(product(a, b), tuple([plan.sizes[each] for each in labels]), None), labels)


def _subscripts(sublist: Sequence[Any]) -> str:
    for each in sublist:
        if each is not ... and not 0 <= operator.index(each) < len(_LETTERS):
            raise ValueError(f"a subscript must be from 0 to {len(_LETTERS) - 1}, not {each}")
    return "".join("..." if each is ... else _LETTERS[each] for each in sublist)


@overload
def einsum(equation: str, /, *operands: Tensor | Sequence[Tensor]) -> Tensor: ...
@overload
def einsum(operand: Tensor, /, *sublists_and_operands: Tensor | Sequence[Any]) -> Tensor: ...
@op(aliases_any=True)
def einsum(*args: Any) -> Tensor:
    """Multiply tensors along the subscripts they share, and sum over those not in the output.

    Without `->`, the output has the subscripts that appear once, in alphabetical order. `...`
    stands for any other dimensions. In place of an equation, each operand may be followed by a
    list of integers, with one more list for the output.

    >>> x = rushlight.tensor([[1, 2], [3, 4]])
    >>> rushlight.einsum("ij,j->i", x, rushlight.tensor([10, 1]))
    tensor([12, 34])
    >>> rushlight.einsum(x, [0, 0])
    tensor(5)
    """
    if len(args) < 2:
        raise ValueError("give an equation and its operands, or operands and their subscripts")
    equation, *operands = args
    if isinstance(equation, Tensor):
        equation = ",".join(map(_subscripts, args[1::2]))
        equation += f"->{_subscripts(args[-1])}" if len(args) % 2 else ""
        operands = list(args[:-1:2])
    elif len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = list(operands[0])
    if not isinstance(equation, str):
        raise TypeError(f"the equation must be a string, not {type(equation).__name__}")
    plan = _plan(equation, tuple([operand._spec.shape for operand in operands]))
    factors = [_factor(*each, plan) for each in zip(operands, plan.inputs, strict=True)]
    for first, second in plan.pairs:
        right, left = factors.pop(second), factors.pop(first)
        needed = set(plan.output).union(*[factor.labels for factor in factors])
        factors.insert(first, _multiply(left, right, needed, plan))
    return _summed(factors[0], set(plan.output)).arranged(plan.output)
