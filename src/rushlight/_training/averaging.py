"""Running averages of a model's weights."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .._autograd.modes import no_grad
from .._core.device import DeviceLike
from .._modules.module import Module
from .._modules.norms import _BatchNorm
from .._modules.parameter import is_inexact
from .._ops.creation import tensor
from .._prims import make_ready
from .._tensor import Tensor

Count = Tensor | int
Average = Callable[[Tensor, Tensor, Count], Tensor]
AverageInPlace = Callable[[Sequence[Tensor], Sequence[Tensor], Count], None]


def _in_place(average: Average) -> AverageInPlace:
    @no_grad()
    def update(averages: Sequence[Tensor], latest: Sequence[Tensor], count: Count) -> None:
        for own, new in zip(averages, latest, strict=True):
            own.copy_(average(own, new, count))

    return update


def get_swa_avg_fn() -> Average:
    """Return a function from a mean, another term, and the count so far, to the new mean.

    >>> rushlight.optim.swa_utils.get_swa_avg_fn()(rushlight.zeros(1), rushlight.ones(1), 3)
    tensor([0.2500])
    """
    return no_grad()(lambda mean, latest, count: mean + (latest - mean) / (count + 1))


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """Return a function like `get_swa_avg_fn`'s, which keeps `decay` of the average each time.

    >>> rushlight.optim.swa_utils.get_ema_avg_fn(0.75)(rushlight.zeros(1), rushlight.ones(1), 0)
    tensor([0.2500])
    """
    if not 0 <= decay <= 1:
        raise ValueError(f"decay is {decay}, but it must be from 0 to 1")

    @no_grad()
    def average(mean: Tensor, latest: Tensor, count: Count) -> Tensor:
        if is_inexact(mean):
            return mean.lerp(latest, 1 - decay)
        return mean * decay + latest * (1 - decay)

    return average


def get_swa_multi_avg_fn() -> AverageInPlace:
    """Do `get_swa_avg_fn` for lists of tensors, in place.

    >>> means = [rushlight.zeros(1)]
    >>> rushlight.optim.swa_utils.get_swa_multi_avg_fn()(means, [rushlight.ones(1)], 3)
    >>> means
    [tensor([0.2500])]
    """
    return _in_place(get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> AverageInPlace:
    """Do `get_ema_avg_fn` for lists of tensors, in place.

    >>> means = [rushlight.zeros(1)]
    >>> rushlight.optim.swa_utils.get_ema_multi_avg_fn(0.75)(means, [rushlight.ones(1)], 0)
    >>> means
    [tensor([0.2500])]
    """
    return _in_place(get_ema_avg_fn(decay))


class AveragedModel(Module):
    """A copy of a model, whose parameters average those that it is shown, by default evenly.

    With `use_buffers`, its buffers are averaged too, and otherwise they are the latest ones.

    >>> model = rushlight.nn.RMSNorm(1)
    >>> averaged = rushlight.optim.swa_utils.AveragedModel(model)
    >>> for value in 1, 2:
    ...     averaged.update_parameters(model.apply(lambda layer: layer.weight.data.fill_(value)))
    >>> averaged.module.weight.item()
    1.5
    """

    def __init__(
        self,
        model: Module,
        device: DeviceLike = None,
        avg_fn: Average | None = None,
        multi_avg_fn: AverageInPlace | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise AssertionError("give avg_fn or multi_avg_fn, but not both")
        self.module = copy.deepcopy(model) if device is None else copy.deepcopy(model).to(device)
        self.register_buffer("n_averaged", tensor(0, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    @no_grad()
    def update_parameters(self, model: Module) -> None:
        """Add a model's present parameters to the average.

        >>> averaged = rushlight.optim.swa_utils.AveragedModel(rushlight.nn.RMSNorm(1))
        >>> averaged.update_parameters(rushlight.nn.RMSNorm(1))
        >>> averaged.n_averaged
        tensor(1)
        """
        averaged: list[tuple[Tensor, Tensor]]
        averaged = list(zip(self.module.parameters(), model.parameters(), strict=False))
        copied = list(zip(self.module.buffers(), model.buffers(), strict=False))
        if not self.n_averaged:
            averaged, copied = [], averaged + copied
        elif self.use_buffers:
            averaged, copied = averaged + copied, []
        alike: dict[Any, list[tuple[Tensor, Tensor]]] = {}
        for own, new in averaged:
            alike.setdefault((own.device, own.dtype), []).append((own.detach(), new.to(own.device)))
        update = self.multi_avg_fn or _in_place(self.avg_fn or get_swa_avg_fn())
        for (device, _), pairs in alike.items():
            owns, news = map(list, zip(*pairs, strict=True))
            update(owns, news, self.n_averaged.to(device))
        for own, new in copied:
            own.copy_(new)
        self.n_averaged.add_(1)
        # Work that was left pending would keep the model's weights as they are now.
        for own, _ in averaged + copied:
            make_ready(own)


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: DeviceLike = None) -> None:
    """Give a model's batch norms the statistics of one pass over some batches.

    A batch is a tensor, or a list or tuple that starts with one.

    >>> model = rushlight.nn.BatchNorm1d(1)
    >>> rushlight.optim.swa_utils.update_bn([rushlight.tensor([[1.0], [5.0]])], model)
    >>> model.running_mean
    tensor([3.])
    """
    norms = [each for each in model.modules() if isinstance(each, _BatchNorm)]
    if not norms:
        return
    momentums, was_training = [each.momentum for each in norms], model.training
    try:
        for each in norms:
            each.reset_running_stats()
            each.momentum = None
        model.train()
        for batch in loader:
            input = batch[0] if isinstance(batch, list | tuple) else batch
            model(input if device is None else input.to(device))
    finally:
        for each, momentum in zip(norms, momentums, strict=True):
            each.momentum = momentum
        model.train(was_training)
