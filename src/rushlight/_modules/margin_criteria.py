"""The losses with a margin, as modules."""

from __future__ import annotations

from collections.abc import Callable

from .._ops.nn import margins
from .._tensor import Tensor
from .criteria import _Loss, _WeightedLoss
from .stateless import PairwiseDistance


class _MarginLoss(_Loss):
    def __init__(
        self,
        margin: float = 0.0,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.margin = margin


class MarginRankingLoss(_MarginLoss):
    """Applies `functional.margin_ranking_loss`.

    >>> one = rushlight.ones(1)
    >>> rushlight.nn.MarginRankingLoss(0.5)(one, one * 3, one)
    tensor(2.5000)
    """

    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return margins.margin_ranking_loss(
            input1, input2, target, self.margin, reduction=self.reduction
        )


class CosineEmbeddingLoss(_MarginLoss):
    """Applies `functional.cosine_embedding_loss`.

    >>> rushlight.nn.CosineEmbeddingLoss()(*rushlight.eye(2), rushlight.tensor(1))
    tensor(1.)
    """

    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return margins.cosine_embedding_loss(
            input1, input2, target, self.margin, reduction=self.reduction
        )


class HingeEmbeddingLoss(_Loss):
    """Applies `functional.hinge_embedding_loss`.

    >>> rushlight.nn.HingeEmbeddingLoss()(rushlight.tensor([0.25]), rushlight.tensor([-1]))
    tensor(0.7500)
    """

    def __init__(
        self,
        margin: float = 1.0,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.margin = margin

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return margins.hinge_embedding_loss(input, target, self.margin, reduction=self.reduction)


class SoftMarginLoss(_Loss):
    """Applies `functional.soft_margin_loss`.

    >>> rushlight.nn.SoftMarginLoss()(rushlight.zeros(1), rushlight.ones(1))
    tensor(0.6931)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return margins.soft_margin_loss(input, target, reduction=self.reduction)


class MultiLabelSoftMarginLoss(_WeightedLoss):
    """Applies `functional.multilabel_soft_margin_loss`.

    >>> rushlight.nn.MultiLabelSoftMarginLoss()(rushlight.zeros(2, 2), rushlight.eye(2))
    tensor(0.6931)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return margins.multilabel_soft_margin_loss(
            input, target, self.weight, reduction=self.reduction
        )


class MultiLabelMarginLoss(_Loss):
    """Applies `functional.multilabel_margin_loss`.

    >>> rushlight.nn.MultiLabelMarginLoss()(rushlight.tensor([1.0, 2.0]), rushlight.tensor([0, -1]))
    tensor(1.)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return margins.multilabel_margin_loss(input, target, reduction=self.reduction)


class MultiMarginLoss(_WeightedLoss):
    """Applies `functional.multi_margin_loss`.

    >>> rushlight.nn.MultiMarginLoss()(rushlight.tensor([[1.0, 2.0]]), rushlight.tensor([0]))
    tensor(1.)
    """

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        margins.check_power_and_weight(p, weight)
        self.p, self.margin = p, margin

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return margins.multi_margin_loss(
            input, target, self.p, self.margin, self.weight, reduction=self.reduction
        )


class TripletMarginLoss(_Loss):
    """Applies `functional.triplet_margin_loss`.

    >>> rushlight.nn.TripletMarginLoss(eps=0)(*rushlight.tensor([[0.0], [2.0], [-1.0]]))
    tensor(2.)
    """

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        eps: float = 1e-6,
        swap: bool = False,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        margins.check_margin(margin)
        self.margin, self.p, self.eps, self.swap = margin, p, eps, swap

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        settings = self.margin, self.p, self.eps, self.swap
        return margins.triplet_margin_loss(
            anchor, positive, negative, *settings, reduction=self.reduction
        )


class TripletMarginWithDistanceLoss(_Loss):
    """Applies `functional.triplet_margin_with_distance_loss`.

    >>> loss = rushlight.nn.TripletMarginWithDistanceLoss(distance_function=rushlight.dist)
    >>> loss(*rushlight.tensor([0.0, 2.0, -1.0]))
    tensor(2.)
    """

    def __init__(
        self,
        *,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
    ) -> None:
        super().__init__(reduction=reduction)
        margins.check_margin(margin)
        if distance_function is None:
            distance_function = PairwiseDistance()
        self.distance_function, self.margin, self.swap = distance_function, margin, swap

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return margins.triplet_margin_with_distance_loss(
            anchor,
            positive,
            negative,
            distance_function=self.distance_function,
            margin=self.margin,
            swap=self.swap,
            reduction=self.reduction,
        )
