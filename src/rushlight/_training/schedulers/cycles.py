"""The schedules that raise the rates and lower them again, while momentum does the opposite."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..._ops.checks import check_choice
from ..optimizers.base import Optimizer
from .annealing import share_left
from .base import Rate, _Schedule, attributes_of, check_optimizer, per_group, set_rate

PerGroup = float | Sequence[float]


class _Cycling(_Schedule):
    def _start_momentum_(
        self, optimizer: Optimizer, base: PerGroup, most: PerGroup, last_epoch: int
    ) -> tuple[list[float], list[float]]:
        if not optimizer.defaults.keys() & {"momentum", "betas"}:
            raise ValueError(
                f"cycle_momentum needs momentum or betas, which {type(optimizer).__name__} lacks"
            )
        self.optimizer, self.use_beta1 = optimizer, "betas" in optimizer.defaults
        bounds = (
            per_group("base_momentum", optimizer, base),
            per_group("max_momentum", optimizer, most),
        )
        if last_epoch == -1:
            self._set_momentums_(bounds[1])
            for group, low, high in zip(optimizer.param_groups, *bounds, strict=True):
                group.update(max_momentum=high, base_momentum=low)
        return bounds

    def _set_momentums_(self, momentums: list[float]) -> None:
        for group, momentum in zip(self.optimizer.param_groups, momentums, strict=True):
            if self.use_beta1:
                group["betas"] = momentum, *group["betas"][1:]
            else:
                group["momentum"] = momentum


class CyclicLR(_Cycling):
    """Takes the rates evenly from `base_lr` up to `max_lr` and back, over and over.

    The `mode` "triangular2" halves the height at each cycle, and "exp_range" multiplies it by
    `gamma` at each step. Or `scale_fn` gives it, from the count that `scale_mode` names.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)])
    >>> scheduler = rushlight.optim.lr_scheduler.CyclicLR(optimizer, 1.0, 2.0, step_size_up=2)
    >>> [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(4)]
    [[1.5], [2.0], [1.5], [1.0]]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: PerGroup,
        max_lr: PerGroup,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.8,
        max_momentum: PerGroup = 0.9,
        last_epoch: int = -1,
    ) -> None:
        check_optimizer(optimizer)
        base_lrs = per_group("base_lr", optimizer, base_lr)
        self.max_lrs = per_group("max_lr", optimizer, max_lr)
        if scale_fn is None:
            check_choice("mode", mode, ("triangular", "triangular2", "exp_range"))
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        down = step_size_up if step_size_down is None else step_size_down
        self.total_size = float(step_size_up + down)
        self.step_ratio, self.mode, self.gamma = step_size_up / self.total_size, mode, gamma
        self._scale_fn_custom, self.scale_mode = scale_fn, scale_mode
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            self.base_momentums, self.max_momentums = self._start_momentum_(
                optimizer, base_momentum, max_momentum, last_epoch
            )
        if last_epoch == -1:
            for group, rate in zip(optimizer.param_groups, base_lrs, strict=True):
                set_rate(group, rate)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = base_lrs

    def scale_fn(self, x: float) -> float:
        """Return the share of the full height that a cycle, or a step, may reach.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)])
        >>> rushlight.optim.lr_scheduler.CyclicLR(optimizer, 1, 2, mode="triangular2").scale_fn(3)
        0.25
        """
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return float(self.gamma**x)
        return float(0.5 ** (x - 1)) if self.mode == "triangular2" else 1.0

    def _rates_(self) -> list[Rate]:
        cycles = self.last_epoch / self.total_size
        progress, peak = cycles % 1, self.step_ratio
        height = progress / peak if progress <= peak else (1 - progress) / (1 - peak)
        is_by_cycle = self.scale_mode == "cycle"
        height *= self.scale_fn(math.floor(cycles) + 1 if is_by_cycle else self.last_epoch)

        def between(starts: list[Any], peaks: list[Any]) -> list[Any]:
            return [a + (b - a) * height for a, b in zip(starts, peaks, strict=True)]

        if self.cycle_momentum:
            self._set_momentums_(between(self.max_momentums, self.base_momentums))
        return between(self.base_lrs, self.max_lrs)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_scale_fn_custom": attributes_of(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict({**state_dict, "_scale_fn_custom": self._scale_fn_custom})
        if (attributes := state_dict["_scale_fn_custom"]) is not None:
            vars(self._scale_fn_custom).update(attributes)


def _total_steps(total_steps: int | None, epochs: int | None, steps_per_epoch: int | None) -> int:
    counts: dict[str, Any] = {"total_steps": total_steps}
    if total_steps is None:
        counts = {"epochs": epochs, "steps_per_epoch": steps_per_epoch}
        if None in counts.values():
            raise ValueError("give either total_steps, or both epochs and steps_per_epoch")
    for name, count in counts.items():
        if not isinstance(count, int) or count < 1:
            raise ValueError(f"{name} is {count!r}, but it must be a positive integer")
    return int(math.prod(counts.values()))


def _phases(ends: list[float], rates: list[str]) -> list[dict[str, Any]]:
    """Each phase names the groups' keys for its first and last rate and momentum."""
    momentums = ["base_momentum" if rate == "max_lr" else "max_momentum" for rate in rates]
    keys = "end_step", "start_lr", "end_lr", "start_momentum", "end_momentum"
    rows = zip(ends, rates, rates[1:], momentums, momentums[1:], strict=False)
    return [dict(zip(keys, row, strict=True)) for row in rows]


class OneCycleLR(_Cycling):
    """Raises the rates to `max_lr` over `pct_start` of all the steps, and then lowers them far.

    They start at `max_lr / div_factor`, and end at that over `final_div_factor`.

    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)])
    >>> scheduler = rushlight.optim.lr_scheduler.OneCycleLR(optimizer, 1.0, 4, pct_start=0.5)
    >>> [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(3)]
    [[1.0], [0.500002], [4e-06]]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: PerGroup,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.85,
        max_momentum: PerGroup = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        check_optimizer(optimizer)
        self.total_steps = total = _total_steps(total_steps, epochs, steps_per_epoch)
        if not (isinstance(pct_start, float) and 0 <= pct_start <= 1):
            raise ValueError(f"pct_start is {pct_start!r}, but it must be a float from 0 to 1")
        check_choice("anneal_strategy", anneal_strategy, ("cos", "linear"))
        self._schedule_phases = _phases(
            [pct_start * total - 1, *[2 * pct_start * total - 2] * bool(three_phase), total - 1],
            ["initial_lr", "max_lr", *["initial_lr"] * bool(three_phase), "min_lr"],
        )
        self._anneal_func_type, self.cycle_momentum = anneal_strategy, cycle_momentum
        peaks = per_group("max_lr", optimizer, max_lr)
        if cycle_momentum:
            self._start_momentum_(optimizer, base_momentum, max_momentum, last_epoch)
        if last_epoch == -1:
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                first = peak / div_factor
                group.update(initial_lr=first, max_lr=peak, min_lr=first / final_div_factor)
        super().__init__(optimizer, last_epoch)

    def _rates_(self) -> list[Rate]:
        step, start = self.last_epoch, 0.0
        if step > self.total_steps:
            raise ValueError(f"tried to step {step} times, but total_steps is {self.total_steps}")
        for phase in self._schedule_phases:
            if step <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        left = share_left(self._anneal_func_type, (step - start) / (phase["end_step"] - start))

        def annealed(name: str) -> list[Any]:
            first, last = phase[f"start_{name}"], phase[f"end_{name}"]
            return [g[last] + (g[first] - g[last]) * left for g in self.optimizer.param_groups]

        if self.cycle_momentum:
            self._set_momentums_(annealed("momentum"))
        return annealed("lr")
