"""Losses, as modules."""

from __future__ import annotations

from .._ops.nn import losses
from .._tensor import Tensor
from .module import Module


class _Loss(Module):
    """A module with a `reduction`: "mean", "sum" or "none"."""

    def __init__(
        self, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
    ) -> None:
        super().__init__()
        self.reduction = losses.reduction_named(reduction, size_average, reduce)


class L1Loss(_Loss):
    """Applies `functional.l1_loss`.

    >>> rushlight.nn.L1Loss()(rushlight.tensor([1.0, -3.0]), rushlight.zeros(2))
    tensor(2.)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return losses.l1_loss(input, target, reduction=self.reduction)


class MSELoss(_Loss):
    """Applies `functional.mse_loss`.

    >>> rushlight.nn.MSELoss()(rushlight.tensor([1.0, -3.0]), rushlight.zeros(2))
    tensor(5.)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return losses.mse_loss(input, target, reduction=self.reduction)


class CrossEntropyLoss(_Loss):
    """Applies `functional.cross_entropy`.

    >>> rushlight.nn.CrossEntropyLoss()(rushlight.zeros(1, 2), rushlight.tensor([0]))
    tensor(0.6931)
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.register_buffer("weight", weight)
        self.ignore_index, self.label_smoothing = ignore_index, label_smoothing

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return losses.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )
