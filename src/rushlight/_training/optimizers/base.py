"""The base class of optimisers.

Programs subclass it and its subclasses, so a private member that PyTorch lacks is `_named_so_`.
"""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ..._core import dtypes
from ..._modules.gradients import clear_grads
from ..._ops.naming import adopt_methods
from ..._prims import make_ready, warn
from ..._tensor import Tensor
from ..foreach import _group_tensors_by_device_and_dtype
from .hooks import Hooked, through_hooks

Group = dict[str, Any]
StateDict = dict[str, Any]
Closure = Callable[[], Any]
Number = float | Tensor
ParamsT = Iterable[Tensor] | Iterable[Group] | Iterable[tuple[str, Tensor]]


class _RequiredParameter:
    def __repr__(self) -> str:
        return "<required parameter>"

    def __reduce__(self) -> str:
        return "required"


required: Any = _RequiredParameter()  # The default of a setting that each group must give.
required.__module__ = "rushlight.optim.optimizer"


def _params_of(groups: Iterable[Group]) -> list[Any]:
    return [param for group in groups for param in group["params"]]


def _check_alike(own: Sequence[Group], given: Sequence[Group]) -> None:
    sizes, given_sizes = ([len(group["params"]) for group in groups] for groups in (own, given))
    if sizes != given_sizes:
        raise ValueError(
            f"the state has parameter groups of sizes {given_sizes}, but the optimizer's have "
            f"sizes {sizes}"
        )


def _suited(value: Any, param: Tensor, group: Group, key: object = None) -> Any:
    """Give the tensors in a parameter's state its device, and its type if that is a float."""
    if isinstance(value, Tensor):
        if key != "step":
            return value.to(param.device, param.dtype if param.is_floating_point() else None)
        is_on_device = group.get("capturable") or group.get("fused")
        return value.to(param.device, dtypes.float32) if is_on_device else value
    if isinstance(value, dict):
        return {name: _suited(each, param, group, name) for name, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)([_suited(each, param, group) for each in value])
    return value


class Optimizer(Hooked):
    """Holds groups of parameters, each with its settings, and a dict of `state` for each parameter.

    `params` has tensors, (name, tensor) pairs, or dicts with those under "params" and any settings
    that differ from the `defaults`. A subclass defines `step`.

    >>> class SignDescent(rushlight.optim.Optimizer):
    ...     @rushlight.no_grad()
    ...     def step(self):
    ...         for group in self.param_groups:
    ...             for param in group["params"]:
    ...                 param -= group["lr"] * param.grad.sign()
    >>> x = rushlight.ones(2, requires_grad=True)
    >>> (x * 7).sum().backward()
    >>> SignDescent([x], {"lr": 0.25}).step()
    >>> x
    tensor([0.7500, 0.7500], requires_grad=True)
    """

    OptimizerPreHook = OptimizerPostHook = Callable[..., Any]

    __module__ = "rushlight.optim"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith(f"{__package__}.") and not cls.__name__.startswith("_"):
            cls.__module__ = "rushlight.optim"
            adopt_methods(cls, *[base for base in cls.__mro__ if base.__name__.startswith("_")])

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        self.defaults = defaults
        self._patch_step_function()
        if isinstance(params, Tensor):
            raise TypeError(
                f"{type(self).__name__}: params must be an iterable of tensors or dicts, not a "
                "tensor"
            )
        self.state: defaultdict[Any, Any] = defaultdict(dict)
        self.param_groups: list[Group] = []
        if not (given := list[Any](params)):
            raise ValueError(f"{type(self).__name__}: optimizer got an empty parameter list")
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def __getstate__(self) -> dict[str, Any]:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._patch_step_function()
        self.defaults.setdefault("differentiable", False)

    def __repr__(self) -> str:
        blocks = [
            f"\nParameter Group {number}\n"
            + "".join(f"    {key}: {group[key]}\n" for key in sorted(group) if key != "params")
            for number, group in enumerate(self.param_groups)
        ]
        return f"{type(self).__name__} ({''.join(blocks)})"

    def add_param_group(self, param_group: Group) -> None:
        """Add a dict of "params" and settings. It gets the defaults of those that it lacks.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)], lr=0.5)
        >>> optimizer.add_param_group({"params": [rushlight.ones(2)], "momentum": 0.9})
        >>> [(group["lr"], group["momentum"]) for group in optimizer.param_groups]
        [(0.5, 0), (0.5, 0.9)]
        """
        title = type(self).__name__
        if not isinstance(param_group, dict):
            raise TypeError(f"{title}: a group must be a dict, not {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError(f"{title}: a set of parameters has no fixed order; use a list")
        members = [given] if isinstance(given, Tensor) else list(given)
        names = [each[0] for each in members if isinstance(each, tuple)]
        params = [each[1] if isinstance(each, tuple) else each for each in members]
        if 0 < len(names) < len(params):
            raise ValueError(f"{title}: only {len(names)} of {len(params)} parameters have names")
        param_group["params"] = params
        if names:
            param_group["param_names"] = names
        self._check_group_(param_group)
        for setting, default in self.defaults.items():
            if param_group.setdefault(setting, default) is required:
                raise ValueError(f"{title}: a group lacks {setting!r}, which has no default")
        self.param_groups.append(param_group)

    def _check_group_(self, group: Group) -> None:
        title, params, others = type(self).__name__, group["params"], self.param_groups
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(f"{title}: expected a tensor, but got {type(param).__name__}")
            if not (param.is_leaf or param.retains_grad or self.defaults.get("differentiable")):
                raise ValueError(f"{title}: can't optimize a non-leaf Tensor; detach() it first")
        if others and ("param_names" in group) != ("param_names" in others[0]):
            raise ValueError(f"{title}: either every group's parameters have names, or none's do")
        if len(distinct := set(map(id, params))) < len(params):
            warn(f"{title}: got a parameter group with duplicate parameters, which step twice")
        if not distinct.isdisjoint(map(id, _params_of(others))):
            raise ValueError(f"{title}: some parameters appear in more than one parameter group")

    def step(self, closure: Any = None) -> Any:
        """Update each parameter that has a gradient. Return the loss, if a `closure` works it out.

        >>> x = rushlight.tensor(3.0, requires_grad=True)
        >>> rushlight.optim.SGD([x], lr=0.25).step(lambda: x.square().backward())
        >>> x
        tensor(1.5000, requires_grad=True)
        """
        raise NotImplementedError(f"the optimizer {type(self).__name__} does not define `step`")

    def _settle_(self) -> None:
        """Run what a step has left pending, which would keep the batch's activations alive."""
        params = _params_of(self.param_groups)
        make_ready(*[param.grad for param in params if param.is_leaf and param.grad is not None])
        for param in params:
            state = self.state.get(param)
            members = state.values() if isinstance(state, dict) else ()
            make_ready(param, *[each for each in members if isinstance(each, Tensor)])

    _group_tensors_by_device_and_dtype = staticmethod(_group_tensors_by_device_and_dtype)

    def _accelerator_graph_capture_health_check(self) -> None:
        """Subclasses call this before a step. No step is ever captured, so all is well."""

    _cuda_graph_capture_health_check = _accelerator_graph_capture_health_check

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop every parameter's gradient, or else fill it with zeros.

        >>> x = rushlight.ones(2, requires_grad=True)
        >>> x.sum().backward()
        >>> rushlight.optim.SGD([x]).zero_grad(set_to_none=False)
        >>> x.grad
        tensor([0., 0.])
        """
        for group in self.param_groups:
            clear_grads(group["params"], set_to_none)

    def state_dict(self) -> StateDict:
        """Return the state and the groups, with a number in place of each parameter.

        The tensors are the optimiser's own, so later steps change them.

        >>> rushlight.optim.Adagrad([rushlight.ones(2)]).state_dict()["state"]
        {0: {'step': tensor(0.), 'sum': tensor([0., 0.])}}
        """
        for hook in list(self._optimizer_state_dict_pre_hooks.values()):
            hook(self)
        numbers: dict[int, int] = {}
        groups, start = [], 0
        for group in self.param_groups:
            fresh = {id(param): number for number, param in enumerate(group["params"], start)}
            numbers, start = fresh | numbers, start + len(group["params"])
            settings = {key: value for key, value in group.items() if key != "params"}
            groups.append({**settings, "params": [numbers[id(each)] for each in group["params"]]})
        state = {
            numbers[id(key)] if isinstance(key, Tensor) else key: value
            for key, value in self.state.items()
        }
        whole = {"state": state, "param_groups": groups}
        return through_hooks(self._optimizer_state_dict_post_hooks, self, whole)

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Take up what `state_dict` gave, for the same parameters in the same order.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(2)])
        >>> optimizer.load_state_dict(rushlight.optim.SGD([rushlight.ones(2)], 0.5).state_dict())
        >>> optimizer.param_groups[0]["lr"]
        0.5
        """
        saved = through_hooks(self._optimizer_load_state_dict_pre_hooks, self, dict(state_dict))
        groups = copy.deepcopy(saved["param_groups"])
        _check_alike(self.param_groups, groups)
        owners = {}
        for own, group in zip(self.param_groups, groups, strict=True):
            for number, param in zip(group["params"], own["params"], strict=True):
                owners[number] = param, group
            group["params"] = own["params"]
            if "param_names" in own:
                group.setdefault("param_names", own["param_names"])
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in saved["state"].items():
            if key in owners:
                state[owners[key][0]] = self._loaded_(value, *owners[key])
            else:
                state[key] = value
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in list(self._optimizer_load_state_dict_post_hooks.values()):
            hook(self)

    def _loaded_(self, state: Any, param: Tensor, group: Group) -> Any:
        return _suited(state, param, group)


adopt_methods(Optimizer, Hooked)


@contextmanager
def swap_in_optimizer_params_and_state(
    optimizer: Optimizer, swapin_parameters: Mapping[str, Tensor], swapin_optim_state: StateDict
) -> Iterator[None]:
    """Let an optimiser work on other parameters and another `state_dict` for a while.

    >>> optimizer, other = rushlight.optim.Adagrad([rushlight.ones(1)], 0.5), rushlight.ones(1)
    >>> other.grad, state = rushlight.ones(1), rushlight.optim.Adagrad([other], 0.5).state_dict()
    >>> with rushlight.optim.swap_in_optimizer_params_and_state(optimizer, {"w": other}, state):
    ...     optimizer.step()
    >>> other
    tensor([0.5000])
    """
    saved, params = swapin_optim_state["param_groups"], list(swapin_parameters.values())
    _check_alike(optimizer.param_groups, saved)
    if len(numbers := _params_of(saved)) != len(params):
        raise ValueError(f"got {len(params)} parameters, but the optimizer has {len(numbers)}")
    by_number, own = (
        dict(zip(numbers, params, strict=True)),
        (optimizer.state, optimizer.param_groups),
    )
    state = {by_number[number]: dict(each) for number, each in swapin_optim_state["state"].items()}
    groups = [{**group, "params": [by_number[n] for n in group["params"]]} for group in saved]
    try:
        optimizer.state, optimizer.param_groups = defaultdict(dict, state), groups
        yield
    finally:
        optimizer.state, optimizer.param_groups = own
