"""Schedules that are made of others."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from typing import Any

from ..optimizers.base import Optimizer
from .base import LRScheduler, rates_of, set_rate
from .plateau import ReduceLROnPlateau


class _Combined(LRScheduler):
    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        title = type(self).__name__
        if not len(schedulers):
            raise ValueError(f"{title} needs at least one scheduler")
        for number, each in enumerate(schedulers):
            if not hasattr(each, "optimizer"):
                raise TypeError(f"{title}: a {type(each).__name__} is not a scheduler")
            if isinstance(each, ReduceLROnPlateau):
                raise ValueError(f"{title} has no measure to give a ReduceLROnPlateau")
            optimizer = optimizer or each.optimizer
            if each.optimizer is not optimizer:
                raise ValueError(f"{title}: scheduler {number} belongs to another optimizer")
        self._schedulers, self.optimizer = schedulers, schedulers[0].optimizer

    def state_dict(self) -> dict[str, Any]:
        states = [each.state_dict() for each in self._schedulers]
        return super().state_dict() | {"_schedulers": states}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict({**state_dict, "_schedulers": self._schedulers})
        for each, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            each.load_state_dict(state)


class ChainedScheduler(_Combined):
    """Steps all its schedulers at each step.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], 1.0)
    >>> schedules = rushlight.optim.lr_scheduler
    >>> halving = [schedules.ExponentialLR(optimizer, 0.5) for _ in range(2)]
    >>> scheduler = schedules.ChainedScheduler(halving)
    >>> optimizer.step(), scheduler.step(), scheduler.get_last_lr()
    (None, None, [0.25])
    """

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(schedulers, optimizer)
        self._last_lr = rates_of(self.optimizer)

    def step(self) -> None:  # type: ignore[override]
        for each in self._schedulers:
            each.step()
        self._last_lr = rates_of(self.optimizer)


class SequentialLR(_Combined):
    """Steps one scheduler, and goes on to the next at each of the `milestones`.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], 1.0)
    >>> schedules = rushlight.optim.lr_scheduler
    >>> parts = [schedules.LinearLR(optimizer, 0.5, 1.0, 2), schedules.StepLR(optimizer, 1)]
    >>> scheduler = schedules.SequentialLR(optimizer, parts, milestones=[2])
    >>> [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(3)]
    [[0.75], [1.0], [0.1]]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(schedulers, optimizer)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"there are {len(milestones)} milestones, but {len(schedulers)} schedulers need "
                f"{len(schedulers) - 1}"
            )
        self._milestones, self.last_epoch = milestones, last_epoch + 1
        for group in optimizer.param_groups:  # Each scheduler took a step when it was made.
            set_rate(group, group["initial_lr"])
        self.recursive_undo()
        first = schedulers[bisect.bisect_right(milestones, 0)]
        first._initial_step()
        self._last_lr = first.get_last_lr()

    def recursive_undo(self, sched: LRScheduler | None = None) -> None:
        """Put every scheduler below this one, or below another, back by one epoch.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)])
        >>> schedules = rushlight.optim.lr_scheduler
        >>> part = schedules.ConstantLR(optimizer)
        >>> schedules.SequentialLR(optimizer, [part], []).recursive_undo()
        >>> part.last_epoch
        -1
        """
        own = self if sched is None else sched
        if hasattr(own, "_schedulers"):
            for each in own._schedulers:
                self.recursive_undo(each)
        elif hasattr(own, "last_epoch"):
            own.last_epoch -= 1

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        number = bisect.bisect_right(self._milestones, self.last_epoch)
        scheduler = self._schedulers[number]
        if number and self._milestones[number - 1] == self.last_epoch:
            scheduler._update_lr(0)
        else:
            scheduler.step()
        self._last_lr = scheduler.get_last_lr()
