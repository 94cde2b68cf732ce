"""The step of every optimiser that updates each parameter by itself.

Such an optimiser is a `_rule_`, which is a pure function from a parameter, its gradient and its
buffers to their new values. The whole update is one op. The numbers that change from step to step
reach it in one small tensor, so its signature stays the same: on a small parameter it is one native
call, and on a large one, one kernel.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..._autograd.modes import enable_grad
from ..._core import dtypes
from ..._core.dtypes import DType
from ..._core.settings import settings
from ..._dispatch import op
from ..._history.edges import count_write
from ..._lazy.state import current
from ..._ops.creation import as_tensor, full, full_like
from ..._ops.elementwise import view_as_real
from ..._ops.sparse.contents import is_sparse
from ..._prims import array_of, assign, device_of, from_array, make_ready, moved
from ..._tensor import Tensor
from .base import Closure, Group, Optimizer, ParamsT

State = dict[str, Any]
Terms = Any  # A rule's numbers, as 0-d tensors, and its flags, by name. `dtype` is the parameter's.
Rule = Callable[..., Sequence[Tensor]]

_FLAGS = (bool, tuple, type(None))
_NOT_NEGATIVE = ("lr", "eps", "weight_decay", "momentum")


def check_setting(name: str, value: Any, lowest: float = 0, highest: float = math.inf) -> None:
    if isinstance(value, Tensor) and value.numel() != 1:
        raise ValueError(f"{name} has shape {list(value.shape)}, but it must have one element")
    if not lowest <= value <= highest:
        raise ValueError(f"{name} is {value}, but it must be from {lowest} to {highest}")


def settings_in(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return an optimiser's defaults, given the `locals()` of its `__init__`."""
    others = "self", "params", "__class__"
    return {name: value for name, value in arguments.items() if name not in others}


def is_used(setting: Any) -> bool:
    """Say whether a term must be worked out. A tensor's may be wanted for its gradient."""
    return isinstance(setting, Tensor) or setting != 0


def decay_terms(group: Group, is_decoupled: bool) -> dict[str, Any]:
    """Return `decay`, which is added to the gradient, and `shrink`, which is for `shrunk`."""
    decay = group["weight_decay"]
    if not is_used(decay):
        return {"decay": None, "shrink": None}
    if is_decoupled:
        return {"decay": None, "shrink": 1 - group["lr"] * decay}
    return {"decay": decay, "shrink": None}


def shrunk(k: Terms, param: Tensor) -> Tensor:
    return param if k.shrink is None else param * k.shrink


def as_real(tensor: Tensor) -> Tensor:
    return view_as_real(tensor) if tensor.is_complex() else tensor


def _working_type(dtype: DType) -> DType:
    return dtypes.widened(dtype.to_real())


def _new_values(rule: Rule, k: Terms, grad: Tensor, olds: list[Tensor]) -> Sequence[Tensor]:
    wide = _working_type(k.dtype)
    grad, param, *buffers = [each.to(wide) for each in (as_real(grad), *olds)]
    grad = -grad if k.maximize else grad
    return rule(k, param, grad if k.decay is None else grad + param * k.decay, *buffers)


@functools.lru_cache(maxsize=256)
def _op_for(rule: Rule, flags: tuple[tuple[str, Any], ...], names: tuple[str, ...]) -> Any:
    def step(param: Tensor, grad: Tensor, numbers: Tensor, *buffers: Tensor) -> None:
        terms = dict(zip(names, numbers.unbind(), strict=True))
        k = SimpleNamespace(**dict(flags), **terms, dtype=param.dtype)
        targets = [as_real(each) for each in (param, *buffers)]
        for target, new in zip(targets, _new_values(rule, k, grad, targets), strict=True):
            assign(target, new, is_fresh=True)
        new = None  # type: ignore[assignment]
        make_ready(*targets)

    return op(step, writes=True, is_differentiable=False)


def _fused_step(rule: Rule, terms: dict[str, Any], like: Tensor) -> tuple[Any, Any]:
    flags, names, values = [], [], []
    for name, value in terms.items():
        if type(value) in _FLAGS:
            flags.append((name, value))
        else:
            names.append(name)
            values.append(value)
    dtype = _working_type(like._spec.dtype)
    numbers = moved(from_array(np.array(values, dtype._numpy), dtype), device_of(like))
    return _op_for(rule, tuple(flags), tuple(names)), numbers


def _differentiable_step(rule: Rule, terms: dict[str, Any], like: Tensor) -> tuple[Any, Any]:
    """An op gives a history to only one tensor that it writes, so this one calls many."""

    def step(param: Tensor, grad: Tensor, k: Terms, *buffers: Tensor) -> None:
        targets = [as_real(each) for each in (param, *buffers)]
        news = _new_values(rule, k, grad.clone(), [each.clone() for each in targets])
        for target, new in zip(targets, news, strict=True):
            target.copy_(new)

    def term(value: Any) -> Any:
        if type(value) in _FLAGS:
            return value
        return as_tensor(value, _working_type(like.dtype), like.device).reshape(()).clone()

    return step, SimpleNamespace(**{name: term(terms[name]) for name in terms}, dtype=like.dtype)


def _plain(setting: Any) -> Any:
    if isinstance(setting, Tensor):
        return setting.item()
    return [_plain(each) for each in setting] if isinstance(setting, tuple | list) else setting


def _scalar(value: float) -> Tensor:
    """Counters stay on the host, where reading them waits for nothing."""
    dtype = dtypes.float64 if settings.default_dtype is dtypes.float64 else dtypes.float32
    return full((), value, dtype=dtype, device="cpu")


class _Stepped(Optimizer):
    """A parameter's state is its `_counters_`, which are 0-d, and then its `_buffers_`."""

    _counters_: tuple[str, ...] = ("step",)
    _numbers_: tuple[str, ...] = ("lr",)  # The settings that may be tensors.
    _steps_by_slices_ = False  # Whether a sparse gradient may leave all the other slices alone.
    _rule_: Rule
    # From a group and the counters, to the rule's numbers and flags and the next values of all the
    # counters but `step`. That counts this step already. If it is not kept, it is 1 and then 2.
    _terms_: Callable[..., dict[str, Any]]

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        for name in _NOT_NEGATIVE:
            if name in defaults and not isinstance(defaults[name], tuple | list):
                check_setting(name, defaults[name])
        if defaults.get("fused") and (defaults["foreach"] or defaults["differentiable"]):
            raise RuntimeError("fused=True cannot go with foreach=True or differentiable=True")
        super().__init__(params, defaults)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A state from an older PyTorch has fewer settings, and has numbers for counters."""
        super().__setstate__(state)
        own = next(kind for kind in type(self).__mro__ if kind.__module__ == "rushlight.optim")
        settings = list(inspect.signature(own).parameters.values())[1:]
        for group in self.param_groups:
            for setting in settings:
                group.setdefault(setting.name, setting.default)
            for each in [self.state.get(param, {}) for param in group["params"]]:
                for name in each.keys() & self._counters_:
                    counter = each[name]
                    each[name] = counter.cpu() if isinstance(counter, Tensor) else _scalar(counter)

    def _loaded_(self, state: Any, param: Tensor, group: Group) -> Any:
        """The counters keep their type, so that a resumed run has the same bits."""
        kept = {name: state[name] for name in self._counters_ if name in state}
        return {**super()._loaded_(state, param, group), **kept}

    @staticmethod
    def _buffers_(group: Group, param: Tensor) -> tuple[str, ...]:
        raise NotImplementedError

    @staticmethod
    def _initial_(name: str, group: Group) -> Any:
        return 0.0

    @classmethod
    def _new_buffer_(cls, name: str, group: Group, param: Tensor) -> Tensor:
        value = _plain(cls._initial_(name, group))
        return full_like(param, complex(value, value) if param.is_complex() else value)

    @classmethod
    def _start_(cls, state: State, group: Group, param: Tensor) -> None:
        """Make what a state lacks, and fill it now, so that a first step has the usual kernel."""
        for name in cls._counters_:
            if name not in state:
                state[name] = _scalar(_plain(cls._initial_(name, group)))
        for name in cls._buffers_(group, param):
            if state.get(name) is None:
                state[name] = cls._new_buffer_(name, group, param)
                make_ready(state[name])

    @classmethod
    def _update_(
        cls, group: Group, pairs: Sequence[tuple[Tensor, Tensor]], states: Any, is_recorded: bool
    ) -> None:
        """Step some parameters by their gradients. `states` has a dict for each parameter."""
        dense = []
        for param, grad in pairs:
            if grad._storage.value.packed is not None and is_sparse(grad):
                cls._sparse_update_(group, param, grad, states, is_recorded)
            else:
                dense.append((param, grad))
        cls._dense_update_(group, dense, states, is_recorded)

    @classmethod
    def _sparse_update_(
        cls, group: Group, param: Tensor, grad: Tensor, states: Any, is_recorded: bool
    ) -> None:
        """Apply the rule to just the slices that the gradient has."""
        if not cls._steps_by_slices_:
            raise RuntimeError(
                f"{cls.__name__} does not support sparse gradients; use SparseAdam, SGD or Adagrad"
            )
        if is_used(group.get("weight_decay", 0)):
            raise RuntimeError("weight_decay option is not compatible with sparse gradients")
        cls._start_(state := states[param], group, param)
        grad, names = grad.to_sparse().coalesce(), cls._buffers_(group, param)
        index, wholes = tuple(grad.indices()), [param, *map(state.__getitem__, names)]
        parts = [whole[index] for whole in wholes]
        own = {parts[0]: state | dict(zip(names, parts[1:], strict=True))}
        cls._dense_update_(group, [(parts[0], grad.values())], own, is_recorded)
        for whole, part in zip(wholes, parts, strict=True):
            whole[index] = part

    @classmethod
    def _dense_update_(
        cls, group: Group, pairs: Sequence[tuple[Tensor, Tensor]], states: Any, is_recorded: bool
    ) -> None:
        for name in () if is_recorded else cls._numbers_:
            if type(group[name]) not in (float, int):
                group = group | {name: _plain(group[name])}
        prepare = _differentiable_step if is_recorded else _fused_step
        prepared: dict[tuple[Any, ...], Any] = {}
        counted, others, names_for = cls._counters_, cls._counters_[1:], cls._buffers_
        for param, grad in pairs:
            names = names_for(group, param)
            state = states[param] if names else {}
            is_first = False
            for name in counted + names:
                if state.get(name) is None:
                    cls._start_(state, group, param)
                    is_first = True
            counters: tuple[float, ...]
            counters = (array_of(state["step"]).item(),) if counted else (not is_first,)
            for name in others:
                counters += (array_of(state[name]).item(),)
            key = (param._spec.dtype, param._storage.value.device, counters)
            if (known := prepared.get(key)) is None:
                terms = {"maximize": bool(group.get("maximize")), "decay": None}
                terms |= cls._terms_(group, counters[0] + 1, *counters[1:])
                later = [(name, _scalar(_plain(terms.pop(name)))) for name in others]
                known = prepared[key] = *prepare(cls._rule_, terms, param), later
            step, numbers, later = known
            buffers = [*map(state.__getitem__, names)]
            step(param, grad, numbers, *buffers)
            for buffer in buffers:
                count_write(buffer)
            if counted:
                state["step"].add_(1)
                for name, value in later:
                    state[name].copy_(value)

    def step(self, closure: Closure | None = None) -> Any:
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        work = [
            [(param, grad) for param in group["params"] if (grad := param.grad) is not None]
            for group in self.param_groups
        ]
        # A gradient that was still pending could read a parameter, which would then need a copy.
        make_ready(*[grad for pairs in work for _, grad in pairs])
        is_recorded = bool(self.defaults.get("differentiable"))
        context = current()
        outer = context.is_grad_enabled
        try:  # Ctrl-C could come between the start of `set_grad_enabled` and its block.
            context.is_grad_enabled = is_recorded
            for group, pairs in zip(self.param_groups, work, strict=True):
                self._update_(group, pairs, self.state, is_recorded)
        finally:
            context.is_grad_enabled = outer
        return loss

    step.__doc__ = Optimizer.step.__doc__
