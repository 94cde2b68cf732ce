"""The schedule that watches a measure of progress."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..._ops.checks import check_choice
from ..._prims import warn
from ..optimizers.base import Optimizer
from .base import (
    EPOCH_DEPRECATION_WARNING,
    LRScheduler,
    check_optimizer,
    per_group,
    rates_of,
    set_rate,
)


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rates by `factor` after more than `patience` epochs with no new best.

    A new best must beat the old by `threshold`. After a change, it waits for `cooldown` epochs.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
    >>> scheduler = rushlight.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=1)
    >>> [scheduler.step(loss) or scheduler.get_last_lr() for loss in (3, 2, 2, 2)]
    [[1.0], [1.0], [1.0], [0.1]]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        if factor >= 1:
            raise ValueError(f"factor is {factor}, but it must be less than 1")
        check_optimizer(optimizer)
        check_choice("mode", mode, ("min", "max"))
        check_choice("threshold_mode", threshold_mode, ("rel", "abs"))
        self.optimizer, self.factor, self.patience, self.cooldown = (
            optimizer,
            factor,
            patience,
            cooldown,
        )
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.min_lrs, self.eps = per_group("min_lr", optimizer, min_lr), eps
        self.mode, self.threshold, self.threshold_mode = mode, threshold, threshold_mode
        self.mode_worse = math.inf if mode == "min" else -math.inf
        self.last_epoch, self._last_lr = 0, rates_of(optimizer)
        self._reset()

    def _reset(self) -> None:
        self.best, self.cooldown_counter, self.num_bad_epochs = self.mode_worse, 0, 0

    @property
    def in_cooldown(self) -> bool:
        """Whether it is waiting after a change.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)])
        >>> rushlight.optim.lr_scheduler.ReduceLROnPlateau(optimizer).in_cooldown
        False
        """
        return self.cooldown_counter > 0

    def _is_better(self, value: float, best: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = best * (1 + margin) if self.threshold_mode == "rel" else best + margin
        return value < bar if self.mode == "min" else value > bar

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take an epoch's measure, and lower the rates if that is due.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)])
        >>> scheduler = rushlight.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
        >>> scheduler.step(rushlight.tensor(0.5))
        >>> scheduler.best
        0.5
        """
        value = float(metrics)
        if epoch is not None:
            warn(EPOCH_DEPRECATION_WARNING)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.num_bad_epochs += 1
        if self._is_better(value, self.best):
            self.best, self.num_bad_epochs = value, 0
        if self.in_cooldown:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self._reduce_lr(self.last_epoch)
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._last_lr = rates_of(self.optimizer)

    def _reduce_lr(self, epoch: int) -> None:
        groups = self.optimizer.param_groups
        if len(groups) != len(self.min_lrs):
            if self.default_min_lr is None:
                raise RuntimeError(
                    f"there are {len(groups)} groups, but min_lrs has {len(self.min_lrs)} values"
                )
            self.min_lrs = [self.default_min_lr] * len(groups)
        for group, least in zip(groups, self.min_lrs, strict=True):
            old = float(group["lr"])
            if old - (new := max(old * self.factor, least)) > self.eps:
                set_rate(group, new)
