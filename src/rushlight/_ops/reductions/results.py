"""Results that have named members."""

from __future__ import annotations

from typing import NamedTuple

from ..._prims import Tensor


class Chosen(NamedTuple):
    """Elements, and their positions along a dimension. Each op has a subclass with its name."""

    values: Tensor
    indices: Tensor


class Max(Chosen): ...


class Min(Chosen): ...


class CumMax(Chosen): ...


class CumMin(Chosen): ...


class Sort(Chosen): ...


class TopK(Chosen): ...


class KthValue(Chosen): ...


class Median(Chosen): ...


class NanMedian(Chosen): ...


class Mode(Chosen): ...


class Extremes(NamedTuple):
    min: Tensor
    max: Tensor


class Histogram(NamedTuple):
    hist: Tensor
    bin_edges: Tensor


class HistogramDD(NamedTuple):
    hist: Tensor
    bin_edges: tuple[Tensor, ...]
