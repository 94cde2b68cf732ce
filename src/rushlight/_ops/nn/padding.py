"""Padding, as a result that is assembled from views of the input."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import NamedTuple

from ..._core import layout
from ..._core.dtypes import Scalar
from ..._core.spec import Spec, spec_of
from ..._dispatch import op
from ..._prims import Tensor, assemble, clone, constant_in, linear_in, view
from ..checks import check_choice
from ..layouts import format_strides, is_channels_last
from .common import check_filled

Margins = Sequence[tuple[int, int]]  # What to add before and after each of the last dimensions.


class _Run(NamedTuple):
    """A stretch of one padded dimension, which reads the input from `source` in equal steps."""

    start: int
    length: int
    source: int
    step: int


def _for_all_dims(input: Tensor, margins: Margins) -> Margins:
    return [(0, 0)] * (input.ndim - len(margins)) + list(margins)


def _padded_spec(input: Tensor, margins: Margins, channels_last: bool) -> Spec:
    old = input._spec.shape
    shape = tuple([size + sum(margin) for size, margin in zip(old, margins, strict=True)])
    if min(shape, default=0) < 0:
        raise RuntimeError(f"the padding would turn shape {list(old)} into {list(shape)}")
    return spec_of(input._spec.dtype, shape, format_strides(shape, channels_last))


def _region(spec: Spec, starts: Sequence[int], shape: Sequence[int]) -> tuple[Spec, int]:
    offset = sum(map(operator.mul, starts, spec.strides))
    return spec_of(spec.dtype, tuple(shape), spec.strides), offset


def _cropped(input: Tensor, margins: Margins) -> tuple[Tensor, Margins]:
    """Apply the negative margins, and return the others."""
    for dim, (before, after) in enumerate(margins):
        if before < 0 or after < 0:
            size = input._spec.shape[dim]
            length = size + min(before, 0) + min(after, 0)
            if length < 0:
                raise RuntimeError(f"cannot crop {size - length} from a dimension of size {size}")
            input = input.narrow(dim, max(-before, 0), length)
    return input, [(max(before, 0), max(after, 0)) for before, after in margins]


def _pad_constant(input: Tensor, margins: Margins, value: Scalar, channels_last: bool) -> Tensor:
    spec = _padded_spec(input, margins, channels_last)
    input, margins = _cropped(input, margins)
    starts, shape = [0] * input.ndim, list(spec.shape)
    borders = []
    for dim, (before, after) in enumerate(margins):
        size = input._spec.shape[dim]
        for starts[dim], shape[dim] in (0, before), (before + size, after):
            if shape[dim]:
                borders.append(_region(spec, starts, shape))
        starts[dim], shape[dim] = before, size
    pieces = [input, *[input.new_full((), value)] * len(borders)]
    return assemble(spec, pieces, [_region(spec, starts, shape), *borders])


def with_margins(
    input: Tensor, margins: Margins, value: Scalar = 0, *, channels_last: bool = False
) -> Tensor:
    """Pad with a constant, or return a view if there is nothing to add."""
    margins = _for_all_dims(input, margins)
    if max(map(max, margins)) <= 0:
        return _cropped(input, margins)[0]
    return _pad_constant(input, margins, value, channels_last)


def _runs(mode: str, size: int, before: int, after: int) -> list[_Run]:
    most = {"reflect": size - 1, "circular": size}.get(mode)
    if most is not None and max(before, after) > max(most, 0):
        raise RuntimeError(
            f"the padding is ({before}, {after}), but {mode} padding of a dimension of size {size} "
            f"must be at most {most}"
        )
    # Position p, counted from the input's first element, reads `origin + step * p`.
    rules = {
        "reflect": ((0, -1), (0, 1), (2 * size - 2, -1)),
        "replicate": ((0, 0), (0, 1), (size - 1, 0)),
        "circular": ((size, 1), (0, 1), (-size, 1)),
    }[mode]
    first, last = -before, size + after
    edges = first, min(max(0, first), last), min(max(size, first), last), last
    return [
        _Run(start + before, stop - start, origin + step * start, step)
        for (start, stop), (origin, step) in zip(itertools.pairwise(edges), rules, strict=True)
        if stop > start
    ]


def _pad_from_input(input: Tensor, margins: Margins, mode: str, channels_last: bool) -> Tensor:
    spec = _padded_spec(input, margins, channels_last)
    if mode == "circular":
        input, margins = _cropped(input, margins)
    shape, strides = input._spec.shape, input._spec.strides
    choices = [_runs(mode, size, *margin) for size, margin in zip(shape, margins, strict=True)]
    pieces, regions = [], []
    for runs in itertools.product(*choices):
        starts, lengths, sources, steps = zip(*runs, strict=True)
        shift = sum(map(operator.mul, sources, strides))
        pieces.append(view(input, lengths, tuple(map(operator.mul, steps, strides)), shift))
        regions.append(_region(spec, starts, lengths))
    return assemble(spec, pieces, regions)


@op
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: Scalar | None = None
) -> Tensor:
    """Extend the last dimensions, or crop them where an amount is negative.

    `pad` has the amounts before and after the last dimension, then those for the one before it, and
    so on. The modes are "constant", "reflect", "replicate" and "circular".

    >>> rushlight.nn.functional.pad(rushlight.tensor([[1, 2, 3]]), (2, 1), mode="reflect")
    tensor([[3, 2, 1, 2, 3, 2]])
    """
    check_choice(
        "mode", mode, ("constant", "reflect", "replicate", "circular"), NotImplementedError
    )
    amounts = layout.integers(pad)
    count = len(amounts) // 2
    if len(amounts) % 2 or count > input.ndim:
        raise RuntimeError(
            f"pad is {list(amounts)}, but it must have two numbers for each of at most "
            f"{input.ndim} dimensions"
        )
    margins = _for_all_dims(input, list(zip(amounts[-2::-2], amounts[::-2], strict=True)))
    if mode == "constant":
        if max(amounts, default=0) <= 0:
            return clone(_cropped(input, margins)[0])
        channels_last = is_channels_last(input._spec)
        result = _pad_constant(input, margins, 0 if value is None else value, channels_last)
        return result if _cropped(input, margins)[0]._spec.numel else constant_in(result, input)
    if value:
        raise RuntimeError(f"value is {value}, but {mode} padding takes no value")
    if not 1 <= count <= 3 or input.ndim - count not in (1, 2):
        raise NotImplementedError(
            f"{mode} padding covers the 1 to 3 dimensions after the channels and an optional "
            f"batch, but pad is {list(amounts)} and the input has shape {list(input.shape)}"
        )
    if mode != "circular":
        check_filled(input, count + 1)
    keeps_format = mode != "circular" and input.ndim == count + 2
    result = _pad_from_input(input, margins, mode, keeps_format and is_channels_last(input._spec))
    return linear_in(result, input)
