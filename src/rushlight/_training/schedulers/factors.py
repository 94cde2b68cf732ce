"""The schedules that multiply the rates by a factor."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..optimizers.base import Optimizer
from .base import Rate, _Scaling, _Schedule, attributes_of, per_group, rates_of

Factor = Callable[[int], float]


class _ByFunctions(_Schedule):
    def __init__(
        self, optimizer: Optimizer, lr_lambda: Factor | Sequence[Factor], last_epoch: int = -1
    ) -> None:
        self.lr_lambdas = per_group("lr_lambda", optimizer, lr_lambda)
        for each in self.lr_lambdas:
            if not callable(each):
                raise TypeError(f"lr_lambda must be a function, not {type(each).__name__}")
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"lr_lambdas": [*map(attributes_of, self.lr_lambdas)]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict({**state_dict, "lr_lambdas": self.lr_lambdas})
        for function, attributes in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=False):
            if attributes is not None:
                vars(function).update(attributes)

    def _scaled_(self, rates: list[Rate]) -> list[Rate]:
        pairs = zip(rates, self.lr_lambdas, strict=True)
        return [rate * function(self.last_epoch) for rate, function in pairs]


class LambdaLR(_ByFunctions):
    """Gives each group its first rate times a function of the epoch.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
    >>> rushlight.optim.lr_scheduler.LambdaLR(optimizer, lambda n: (n + 1) / 4).get_last_lr()
    [0.25]
    """

    def _rates_(self) -> list[Rate]:
        return self._scaled_(self.base_lrs)


class MultiplicativeLR(_ByFunctions):
    """Multiplies each group's present rate by a function of the epoch.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
    >>> scheduler = rushlight.optim.lr_scheduler.MultiplicativeLR(optimizer, lambda epoch: 0.5)
    >>> optimizer.step(), scheduler.step(), scheduler.get_last_lr()
    (None, None, [0.5])
    """

    def _rates_(self) -> list[Rate]:
        rates = rates_of(self.optimizer)
        return rates if self._is_initial else self._scaled_(rates)


class StepLR(_Scaling):
    """Multiplies the rates by `gamma` every `step_size` epochs.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
    >>> scheduler = rushlight.optim.lr_scheduler.StepLR(optimizer, 2)
    >>> [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(3)]
    [[1.0], [0.1], [0.1]]
    """

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _ratio_(self) -> float:
        return self.gamma if self.last_epoch and not self.last_epoch % self.step_size else 1

    def _factor_(self) -> float:
        return self.gamma ** (self.last_epoch // self.step_size)  # type: ignore[no-any-return]


class MultiStepLR(_Scaling):
    """Multiplies the rates by `gamma` at each of the `milestones`.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
    >>> scheduler = rushlight.optim.lr_scheduler.MultiStepLR(optimizer, [1, 3], gamma=0.5)
    >>> [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(3)]
    [[0.5], [0.5], [0.25]]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _ratio_(self) -> float:
        return self.gamma ** self.milestones.get(self.last_epoch, 0)

    def _factor_(self) -> float:
        passed = [count for epoch, count in self.milestones.items() if epoch <= self.last_epoch]
        return self.gamma ** sum(passed)


class ConstantLR(_Scaling):
    """Holds the rates at `factor` of what they would be, for `total_iters` epochs.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
    >>> scheduler = rushlight.optim.lr_scheduler.ConstantLR(optimizer, 0.5, total_iters=2)
    >>> [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(2)]
    [[0.5], [1.0]]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not 0 <= factor <= 1:
            raise ValueError(f"factor is {factor}, but it must be from 0 to 1")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _ratio_(self) -> float:
        if not self.last_epoch:
            return self.factor
        return 1 / self.factor if self.last_epoch == self.total_iters else 1

    def _factor_(self) -> float:
        return self.factor if self.last_epoch < self.total_iters else 1


class LinearLR(_Scaling):
    """Scales the rates by a factor that goes evenly from one value to another in `total_iters`.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
    >>> scheduler = rushlight.optim.lr_scheduler.LinearLR(optimizer, 0.5, total_iters=2)
    >>> [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(3)]
    [[0.75], [1.0], [1.0]]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise ValueError(
                f"the factors are {start_factor} and {end_factor}, but they must be from 0 to 1, "
                "and the first above 0"
            )
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _ratio_(self) -> float:
        if not self.last_epoch:
            return self.start_factor
        if self._is_initial or self.last_epoch > self.total_iters:
            return 1
        rise = self.end_factor - self.start_factor
        before: float = self.total_iters * self.start_factor + (self.last_epoch - 1) * rise
        return 1 + rise / before

    def _factor_(self) -> float:
        done: float = min(self.total_iters, self.last_epoch) / self.total_iters
        return self.start_factor + (self.end_factor - self.start_factor) * done


class ExponentialLR(_Scaling):
    """Multiplies the rates by `gamma` at every epoch.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
    >>> scheduler = rushlight.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    >>> [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(2)]
    [[0.5], [0.25]]
    """

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _ratio_(self) -> float:
        return 1 if self._is_initial else self.gamma

    def _factor_(self) -> float:
        return self.gamma**self.last_epoch  # type: ignore[no-any-return]


class PolynomialLR(_Scaling):
    """Scales the rates by a `power` of the share of `total_iters` that is left.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
    >>> scheduler = rushlight.optim.lr_scheduler.PolynomialLR(optimizer, 2, power=2)
    >>> [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(2)]
    [[0.25], [0.0]]
    """

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _left_(self, epoch: int) -> float:
        return 1 - min(epoch, self.total_iters) / self.total_iters

    def _ratio_(self) -> float:
        if self._is_initial or self.last_epoch > self.total_iters:
            return 1
        return float(
            (self._left_(self.last_epoch) / self._left_(self.last_epoch - 1)) ** self.power
        )

    def _factor_(self) -> float:
        return float(self._left_(self.last_epoch) ** self.power)
