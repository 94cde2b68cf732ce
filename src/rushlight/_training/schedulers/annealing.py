"""The schedules that lower the rates along a cosine, or a line, towards a floor."""

from __future__ import annotations

import math
from typing import Any

from ..._ops.checks import check_choice
from ..optimizers.base import Optimizer
from .base import Rate, _Schedule, per_group, rates_of


def share_left(strategy: str, progress: float) -> float:
    """Return how much of the way is left, which goes from 1 to 0 as `progress` goes from 0 to 1."""
    return (1 + math.cos(math.pi * progress)) / 2 if strategy == "cos" else 1 - progress


def _annealed(rates: list[Rate], floor: float, share: float) -> list[Rate]:
    return [floor + (rate - floor) * share for rate in rates]


class CosineAnnealingLR(_Schedule):
    """Lowers the rates to `eta_min` in `T_max` epochs, along a cosine wave that then rises again.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
    >>> scheduler = rushlight.optim.lr_scheduler.CosineAnnealingLR(optimizer, 2)
    >>> [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(2)]
    [[0.5], [0.0]]
    """

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def _left_(self, epoch: float) -> float:
        return share_left("cos", epoch / self.T_max)

    def _rates_(self) -> list[Rate]:
        epoch, rates = self.last_epoch, rates_of(self.optimizer)
        if self._is_initial:
            return rates
        if self._step_count == 1 and epoch > 0:
            return self._get_closed_form_lr()
        if (epoch - 1) % (2 * self.T_max) == self.T_max:  # No ratio leads up from the floor.
            pairs = zip(rates, self.base_lrs, strict=True)
            return [rate + (first - self.eta_min) * (1 - self._left_(1)) for rate, first in pairs]
        return _annealed(rates, self.eta_min, self._left_(epoch) / self._left_(epoch - 1))

    def _get_closed_form_lr(self) -> list[Rate]:
        return _annealed(self.base_lrs, self.eta_min, self._left_(self.last_epoch))


class CosineAnnealingWarmRestarts(_Schedule):
    """Lowers the rates along half a cosine wave, and starts again.

    The first run lasts `T_0` epochs, and each is `T_mult` times the last. `step` takes fractions.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
    >>> scheduler = rushlight.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 2)
    >>> [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(2)]
    [[0.5], [1.0]]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        for name, count in ("T_0", T_0), ("T_mult", T_mult):
            if not isinstance(count, int) or count < 1:
                raise ValueError(f"{name} is {count!r}, but it must be a positive integer")
        if not isinstance(eta_min, int | float):
            raise ValueError(f"eta_min is {eta_min!r}, but it must be a number")
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def _rates_(self) -> list[Rate]:
        return _annealed(self.base_lrs, self.eta_min, share_left("cos", self.T_cur / self.T_i))

    def step(self, epoch: Any = None) -> None:
        if epoch is None and self.last_epoch >= 0:
            epoch, self.T_cur = self.last_epoch + 1, self.T_cur + 1
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur % self.T_i, self.T_i * self.T_mult
        elif (epoch := epoch or 0) < 0:
            raise ValueError(f"epoch is {epoch}, but it must not be negative")
        else:
            self.T_cur, self.T_i = epoch if self.T_mult > 1 else epoch % self.T_0, self.T_0
            while self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self.last_epoch = math.floor(epoch)
        self._take_(self.get_lr)


class SWALR(_Schedule):
    """Takes the rates to `swa_lr` in `anneal_epochs`, along a "cos" or "linear" path, and stays.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
    >>> scheduler = rushlight.optim.swa_utils.SWALR(optimizer, 0.5, 2, "linear")
    >>> [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(3)]
    [[0.75], [0.5], [0.5]]
    """

    _home_ = "rushlight.optim.swa_utils"

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: Any,
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        check_choice("anneal_strategy", anneal_strategy, ("cos", "linear"))
        if not isinstance(anneal_epochs, int) or anneal_epochs < 0:
            raise ValueError(f"anneal_epochs is {anneal_epochs!r}, but it must be a whole number")
        for group, rate in zip(
            optimizer.param_groups, per_group("swa_lr", optimizer, swa_lr), strict=True
        ):
            group["swa_lr"] = rate
        self._anneal_strategy, self.anneal_epochs = anneal_strategy, anneal_epochs
        super().__init__(optimizer, last_epoch)

    def _rates_(self) -> list[Rate]:
        steps = self._step_count - 1 if self.anneal_epochs else max(self._step_count - 1, 1)
        before, now = (
            share_left(self._anneal_strategy, min(max(each / max(self.anneal_epochs, 1), 0), 1))
            for each in (steps - 1, steps)
        )
        ratio, groups = now / before if before else 0, self.optimizer.param_groups
        return [_annealed([group["lr"]], group["swa_lr"], ratio)[0] for group in groups]
