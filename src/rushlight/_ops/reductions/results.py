"""Results that have named members, and print as PyTorch's do."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..._prims import Tensor


def _describe(result: Any, name: str) -> str:
    members = ",\n".join(f"{field}={value!r}" for field, value in result._asdict().items())
    return f"torch.return_types.{name}(\n{members})"


class Chosen(NamedTuple):
    """Elements, and their positions along a dimension. Each op has a subclass with its name."""

    values: Tensor
    indices: Tensor

    def __repr__(self) -> str:
        return _describe(self, type(self).__name__.lower())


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

    def __repr__(self) -> str:
        return _describe(self, "aminmax")


class Histogram(NamedTuple):
    hist: Tensor
    bin_edges: Tensor

    def __repr__(self) -> str:
        return _describe(self, "histogram")


class HistogramDD(NamedTuple):
    hist: Tensor
    bin_edges: tuple[Tensor, ...]

    def __repr__(self) -> str:
        return _describe(self, "histogramdd")
