"""Simple layers, which have settings but no tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._ops.nn import distances, dropping
from .._tensor import Tensor
from .module import Module


class Identity(Module):
    """Returns its input, and ignores any settings.

    >>> rushlight.nn.Identity()(rushlight.ones(1))
    tensor([1.])
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class _DropoutNd(Module):
    _shown_ = ("p", "inplace")

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        dropping.check_probability(p)
        self.p, self.inplace = p, inplace


class Dropout(_DropoutNd):
    """Applies `functional.dropout` while the module is training.

    >>> rushlight.nn.Dropout(1.0)(rushlight.ones(2))
    tensor([0., 0.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return dropping.dropout(input, self.p, self.training, self.inplace)


class Dropout1d(_DropoutNd):
    """Applies `functional.dropout1d` while the module is training.

    >>> rushlight.nn.Dropout1d(1.0)(rushlight.ones(2, 2, 2)).any()
    tensor(False)
    """

    def forward(self, input: Tensor) -> Tensor:
        return dropping.dropout1d(input, self.p, self.training, self.inplace)


class Dropout2d(_DropoutNd):
    """Applies `functional.dropout2d` while the module is training.

    >>> rushlight.nn.Dropout2d(1.0)(rushlight.ones(2, 2, 2, 2)).any()
    tensor(False)
    """

    def forward(self, input: Tensor) -> Tensor:
        return dropping.dropout2d(input, self.p, self.training, self.inplace)


class Dropout3d(_DropoutNd):
    """Applies `functional.dropout3d` while the module is training.

    >>> rushlight.nn.Dropout3d(1.0)(rushlight.ones(2, 2, 2, 2, 2)).any()
    tensor(False)
    """

    def forward(self, input: Tensor) -> Tensor:
        return dropping.dropout3d(input, self.p, self.training, self.inplace)


class AlphaDropout(_DropoutNd):
    """Applies `functional.alpha_dropout` while the module is training.

    >>> rushlight.nn.AlphaDropout().eval()(rushlight.ones(2))
    tensor([1., 1.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return dropping.alpha_dropout(input, self.p, self.training)


class FeatureAlphaDropout(_DropoutNd):
    """Applies `functional.feature_alpha_dropout` while the module is training.

    >>> rushlight.nn.FeatureAlphaDropout()(rushlight.ones(1, 1, 9)).unique().numel()
    1
    """

    def forward(self, input: Tensor) -> Tensor:
        return dropping.feature_alpha_dropout(input, self.p, self.training)


class Flatten(Module):
    """Merges a range of dimensions: by default, all but the batch.

    >>> rushlight.nn.Flatten()(rushlight.ones(2, 3, 4)).shape
    torch.Size([2, 12])
    """

    _shown_ = ("start_dim", "end_dim")

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)


class Unflatten(Module):
    """Splits a dimension into several.

    >>> rushlight.nn.Unflatten(1, (2, 3))(rushlight.ones(4, 6)).shape
    torch.Size([4, 2, 3])
    """

    _shown_ = ("dim", "unflattened_size")

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        self.dim = dim
        self.unflattened_size = unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.dim, self.unflattened_size)


class CosineSimilarity(Module):
    """Applies `functional.cosine_similarity`.

    >>> rushlight.nn.CosineSimilarity()(rushlight.eye(2), rushlight.tensor([[3.0, 4.0]]))
    tensor([0.6000, 0.8000])
    """

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        super().__init__()
        self.dim = dim
        self.eps = eps

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return distances.cosine_similarity(x1, x2, self.dim, self.eps)


class PairwiseDistance(Module):
    """Applies `functional.pairwise_distance`.

    >>> rushlight.nn.PairwiseDistance()(rushlight.tensor([[3.0, 4.0]]), rushlight.zeros(2))
    tensor([5.0000])
    """

    def __init__(self, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> None:
        super().__init__()
        self.norm, self.eps, self.keepdim = p, eps, keepdim

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return distances.pairwise_distance(x1, x2, self.norm, self.eps, self.keepdim)
