"""The losses that are minus a log-likelihood, as modules. Two have a classifier's weights too."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._ops.nn import alignment, likelihoods
from .._ops.nn.alignment import Lengths
from .._ops.nn.layers import check_classes
from .._ops.shaping import cat
from .._tensor import Tensor
from .containers import ModuleList, Sequential
from .criteria import _Loss, _WeightedLoss
from .module import Module
from .weighted import Linear


class PoissonNLLLoss(_Loss):
    """Applies `functional.poisson_nll_loss`.

    >>> rushlight.nn.PoissonNLLLoss()(rushlight.zeros(1), rushlight.ones(1))
    tensor(1.)
    """

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        size_average: bool | None = None,
        eps: float = 1e-8,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.log_input, self.full, self.eps = log_input, full, eps

    def forward(self, log_input: Tensor, target: Tensor) -> Tensor:
        return likelihoods.poisson_nll_loss(
            log_input, target, self.log_input, self.full, eps=self.eps, reduction=self.reduction
        )


class GaussianNLLLoss(_Loss):
    """Applies `functional.gaussian_nll_loss`.

    >>> rushlight.nn.GaussianNLLLoss()(rushlight.zeros(1), rushlight.ones(1), rushlight.ones(1))
    tensor(0.5000)
    """

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.full, self.eps = full, eps

    def forward(self, input: Tensor, target: Tensor, var: Tensor | float) -> Tensor:
        return likelihoods.gaussian_nll_loss(
            input, target, var, self.full, self.eps, self.reduction
        )


class CTCLoss(_Loss):
    """Applies `functional.ctc_loss`.

    >>> log_probs = rushlight.full((1, 1, 2), 0.5).log()
    >>> rushlight.nn.CTCLoss()(log_probs, rushlight.tensor([[1]]), [1], [1])
    tensor(0.6931)
    """

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__(reduction=reduction)
        self.blank, self.zero_infinity = blank, zero_infinity

    def forward(
        self, log_probs: Tensor, targets: Tensor, input_lengths: Lengths, target_lengths: Lengths
    ) -> Tensor:
        settings = self.blank, self.reduction, self.zero_infinity
        return alignment.ctc_loss(log_probs, targets, input_lengths, target_lengths, *settings)


@dataclass(frozen=True)
class LinearCrossEntropyOptions:
    """How PyTorch would cut `linear_cross_entropy` into chunks. Rushlight accepts and ignores it.

    >>> rushlight.nn.LinearCrossEntropyOptions(batch_chunk_size=64).batch_chunk_size
    64
    """

    allow_retain_graph: bool = False
    batch_chunk_size: int | None = None
    chunking_method: str | None = "auto"
    acc_policy: str = "auto"
    acc_dtype: DType | None = None


class LinearCrossEntropyLoss(_WeightedLoss):
    """Applies `functional.linear_cross_entropy`, with the weights of its own `linear`.

    >>> rushlight.nn.LinearCrossEntropyLoss(3, 4)(rushlight.zeros(1, 3), rushlight.tensor([2]))
    tensor(1.3863, grad_fn=<CrossEntropyBackward0>)
    """

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        out_features: Sequence[int] = (),
        bias: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
        reduction: str = "mean",
        weight: Tensor | None = None,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
        options: LinearCrossEntropyOptions | None = None,
    ) -> None:
        if weight is not None and weight.shape != (num_classes,):
            raise RuntimeError(
                f"the weight has shape {list(weight.shape)}, but there are {num_classes} classes"
            )
        if not 0 <= label_smoothing <= 1:
            raise RuntimeError(f"label_smoothing is {label_smoothing}, but it must be from 0 to 1")
        super().__init__(weight, reduction=reduction)
        self.num_classes, self.out_features, self.options = num_classes, out_features, options
        self.ignore_index, self.label_smoothing = ignore_index, label_smoothing
        self.linear = Linear(
            in_features, num_classes * math.prod(out_features), bias, device, dtype
        )

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        classes, bias = (self.num_classes, *self.out_features), self.linear.bias
        return likelihoods.linear_cross_entropy(
            input,
            self.linear.weight.unflatten(0, classes),
            target,
            linear_bias=None if bias is None else bias.view(classes),
            weight=self.weight,
            reduction=self.reduction,
            ignore_index=self.ignore_index,
            label_smoothing=self.label_smoothing,
        )

    def extra_repr(self) -> str:
        return (
            f"in_features={self.linear.in_features}, num_classes={self.num_classes}, "
            f"out_features={self.out_features}, bias={self.linear.bias is not None}, "
            f"reduction={self.reduction}, ignore_index={self.ignore_index}, "
            f"label_smoothing={self.label_smoothing}, options={self.options}"
        )


class _ASMoutput(NamedTuple):
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """A classifier that spends less on rare classes. They must be numbered from the commonest.

    Its head scores the classes below the first of the `cutoffs`, and each later cluster as a whole.
    A cluster's layers, each `div_value` times narrower than the last's, run only for its targets.

    >>> layer = rushlight.nn.AdaptiveLogSoftmaxWithLoss(8, 100, cutoffs=[10])
    >>> output, loss = layer(rushlight.ones(2, 8), rushlight.tensor([3, 70]))
    >>> output.shape, loss.shape
    (torch.Size([2]), torch.Size([]))
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        edges = [*cutoffs, n_classes]
        rises = all(0 < low == int(low) < high for low, high in itertools.pairwise(edges))
        if len(edges) < 2 or not rises:
            raise ValueError(
                f"cutoffs is {edges[:-1]}, but it needs rising integers from 1 to {n_classes - 1}"
            )
        self.in_features, self.n_classes, self.cutoffs = in_features, n_classes, edges
        self.div_value, self.head_bias = div_value, head_bias
        self.shortlist_size, self.n_clusters = edges[0], len(edges) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for number, (low, high) in enumerate(itertools.pairwise(edges), 1):
            width = int(in_features // div_value**number)
            sizes = (in_features, width), (width, high - low)
            self.tail.append(Sequential(*[Linear(*each, False, device, dtype) for each in sizes]))

    def reset_parameters(self) -> None:
        """Give the parameters their initial values.

        >>> rushlight.nn.AdaptiveLogSoftmaxWithLoss(8, 100, [10]).reset_parameters()
        """
        for layer in self.modules():
            if isinstance(layer, Linear):
                layer.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _ASMoutput:
        if target_.ndim > 1 or input_.shape[:-1] != target_.shape:
            raise RuntimeError(
                f"the input has shape {list(input_.shape)} and the target {list(target_.shape)}, "
                "but there must be a target for each vector, or batch of them"
            )
        rows, target = input_.reshape(-1, input_.size(-1)), target_.reshape(-1)
        check_classes("target", target, self.n_classes, RuntimeError)
        choices, within = target, rows.new_zeros(len(rows))
        for number, (low, high) in enumerate(itertools.pairwise(self.cutoffs)):
            is_member = (target >= low) & (target < high)
            if len(members := is_member.nonzero()[:, 0]):
                scores = self.tail[number](rows[members]).log_softmax(1)
                picked = scores.gather(1, target[members, None] - low)[:, 0]
                within = within.index_copy(0, members, picked.to(within.dtype))
                choices = choices.masked_fill(is_member, self.shortlist_size + number)
        output = within + self.head(rows).log_softmax(1).gather(1, choices[:, None])[:, 0]
        return _ASMoutput(output.view(target_.shape), -output.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """Return every class's log-probability, for a batch.

        >>> layer = rushlight.nn.AdaptiveLogSoftmaxWithLoss(8, 100, [10])
        >>> layer.log_prob(rushlight.ones(2, 8)).shape
        torch.Size([2, 100])
        """
        sizes = [self.shortlist_size] + [1] * self.n_clusters
        shortlist, *clusters = self.head(input).log_softmax(1).split(sizes, 1)
        pairs = zip(self.tail, clusters, strict=True)
        return cat([shortlist, *[tail(input).log_softmax(1) + whole for tail, whole in pairs]], 1)

    def predict(self, input: Tensor) -> Tensor:
        """Return the likeliest classes. Only where the head prefers a cluster are the rest scored.

        >>> layer = rushlight.nn.AdaptiveLogSoftmaxWithLoss(8, 100, [10])
        >>> layer.predict(rushlight.ones(2, 8)).shape
        torch.Size([2])
        """
        best: Tensor = self.head(input).argmax(1)
        if (is_open := best >= self.shortlist_size).any():
            best[is_open] = self.log_prob(input[is_open]).argmax(1)
        return best
