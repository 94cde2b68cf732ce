"""The base class of schedulers."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from ..._autograd.modes import no_grad
from ..._ops.naming import adopt_methods
from ..._prims import warn
from ..._tensor import Tensor
from ..optimizers.base import Group, Optimizer

Rate = Any  # A float, or a tensor of one element.

EPOCH_DEPRECATION_WARNING = (
    "The epoch parameter in `scheduler.step()` is deprecated. With it, a scheduler that has a "
    "closed form uses that, and so does not chain with others."
)


def snapshot(rate: Rate) -> Rate:
    return rate.clone() if isinstance(rate, Tensor) else rate


def set_rate(group: Group, rate: Rate) -> None:
    """A rate that is a tensor stays that tensor, since others may hold it."""
    if isinstance(group["lr"], Tensor):
        with no_grad():
            group["lr"].fill_(float(rate))
    else:
        group["lr"] = rate


def rates_of(optimizer: Optimizer, key: str = "lr") -> list[Rate]:
    return [snapshot(group[key]) for group in optimizer.param_groups]


def per_group(name: str, optimizer: Optimizer, setting: Any) -> list[Any]:
    """Return a setting for each group, given a list of them or one for all."""
    count = len(optimizer.param_groups)
    settings = setting if isinstance(setting, list | tuple) else [setting] * count
    if len(settings) != count:
        raise ValueError(f"{name} has {len(settings)} values, but there are {count} groups")
    return [snapshot(each) for each in settings]


def check_optimizer(optimizer: object) -> None:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")


def attributes_of(function: Any) -> dict[str, Any] | None:
    """Return what a state keeps of a callable: an object's attributes, but not a function's."""
    return None if function is None or inspect.isfunction(function) else dict(vars(function))


def _watch_steps(optimizer: Any) -> None:
    """Have an optimiser note its first step. The reference is weak, or it would never be freed."""
    if hasattr(step := optimizer.step, "_wrapped_by_lr_sched"):
        return
    is_bound = getattr(step, "__self__", None) is optimizer
    function, owner = step.__func__ if is_bound else step, weakref.ref(optimizer)

    @functools.wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        own: Any = owner()
        own._opt_called = True
        return function(own, *args, **kwargs) if is_bound else function(*args, **kwargs)

    watched._wrapped_by_lr_sched = True  # type: ignore[attr-defined]
    optimizer.step = watched


class LRScheduler:
    """Sets the `lr` of an optimiser's groups at each of its own steps. A subclass has `get_lr`.

    `last_epoch` counts those steps, and `base_lrs` are the rates that the groups began with.

    >>> class Harmonic(rushlight.optim.lr_scheduler.LRScheduler):
    ...     def get_lr(self):
    ...         return [rate / (1 + self.last_epoch) for rate in self.base_lrs]
    >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
    >>> scheduler = Harmonic(optimizer)
    >>> optimizer.step()
    >>> scheduler.step()
    >>> optimizer.param_groups[0]["lr"]
    0.5
    """

    last_epoch: Any
    _last_lr: list[Rate]
    _get_closed_form_lr: Callable[[], list[Rate]]  # Only some have it.
    _get_lr_called_within_step = False
    _is_initial = False

    __module__ = _home_ = "rushlight.optim.lr_scheduler"  # Pickles name its subclasses there.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith(f"{__package__}.") and not cls.__name__.startswith("_"):
            cls.__module__ = cls._home_
            adopt_methods(cls, *[base for base in cls.__mro__ if base.__name__.startswith("_")])

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        check_optimizer(optimizer)
        self.optimizer = optimizer
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", snapshot(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(
                    f"last_epoch is {last_epoch}, but param_groups[{number}] has no 'initial_lr'; "
                    "load the optimizer's state first"
                )
        self.base_lrs, self.last_epoch = rates_of(optimizer, "initial_lr"), last_epoch
        _watch_steps(optimizer)
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        try:
            self.step()
        finally:
            self._is_initial = False

    def state_dict(self) -> dict[str, Any]:
        """Return the attributes, but for the optimiser, whose own state has the present rates.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
        >>> rushlight.optim.lr_scheduler.StepLR(optimizer, 5).state_dict()["base_lrs"]
        [1.0]
        """
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take up what `state_dict` gave.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
        >>> scheduler = rushlight.optim.lr_scheduler.StepLR(optimizer, 5)
        >>> scheduler.load_state_dict(scheduler.state_dict() | {"last_epoch": 7})
        >>> scheduler.last_epoch
        7
        """
        vars(self).update(state_dict)

    def get_last_lr(self) -> list[Rate]:
        """Return the rate that the latest step gave each group.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
        >>> rushlight.optim.lr_scheduler.ConstantLR(optimizer, 0.5).get_last_lr()
        [0.5]
        """
        return self._last_lr

    def get_lr(self) -> Sequence[Rate]:
        """Work out each group's rate for `last_epoch`. Only `step` should call this.

        >>> class Fixed(rushlight.optim.lr_scheduler.LRScheduler):
        ...     def get_lr(self):
        ...         return [0.25]
        >>> Fixed(rushlight.optim.SGD([rushlight.ones(1)])).get_last_lr()
        [0.25]
        """
        raise NotImplementedError(f"the scheduler {type(self).__name__} does not define `get_lr`")

    def step(self, epoch: Any = None) -> None:
        """Go on by one epoch, and set the rates. Call it after the optimiser's `step`.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=1.0)
        >>> scheduler = rushlight.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
        >>> optimizer.step()
        >>> scheduler.step()
        >>> scheduler.get_last_lr()
        [0.5]
        """
        if self._step_count == 1:
            if not hasattr(self.optimizer.step, "_wrapped_by_lr_sched"):
                warn(
                    "Seems like `optimizer.step()` has been overridden since the scheduler was "
                    "made; be sure to call it before `lr_scheduler.step()`."
                )
            elif not getattr(self.optimizer, "_opt_called", False):
                warn(
                    "Detected call of `lr_scheduler.step()` before `optimizer.step()`. That skips "
                    "the schedule's first rate; call them in the other order."
                )
        self._step_count += 1
        if epoch is not None:
            warn(EPOCH_DEPRECATION_WARNING)
        self._update_lr(epoch)

    def _update_lr(self, epoch: Any = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        is_closed = epoch is not None and hasattr(self, "_get_closed_form_lr")
        self._take_(self._get_closed_form_lr if is_closed else self.get_lr)

    def _take_(self, rates: Callable[[], Sequence[Rate]]) -> None:
        try:
            self._get_lr_called_within_step = True
            for group, rate in zip(self.optimizer.param_groups, rates(), strict=True):
                set_rate(group, rate)
        finally:
            self._get_lr_called_within_step = False
        self._last_lr = rates_of(self.optimizer)


class _Schedule(LRScheduler):
    """A schedule whose rates are its `_rates_`."""

    _rates_: Callable[[], list[Rate]]

    def get_lr(self) -> list[Rate]:
        if not self._get_lr_called_within_step:
            warn("To get the last learning rate computed by the scheduler, use `get_last_lr()`.")
        return self._rates_()


class _Scaling(_Schedule):
    """Multiplies the present rates by a `_ratio_` at each step, so it chains with other schedules.

    The product of the ratios so far is its `_factor_`.
    """

    _ratio_: Callable[[], float]
    _factor_: Callable[[], float]

    def _rates_(self) -> list[Rate]:
        ratio = self._ratio_()
        return [group["lr"] * ratio for group in self.optimizer.param_groups]

    def _get_closed_form_lr(self) -> list[Rate]:
        return [rate * self._factor_() for rate in self.base_lrs]


class _LRScheduler(LRScheduler):
    """The base class under its older name, which many programs still derive from."""
