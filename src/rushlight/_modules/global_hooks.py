"""Hooks on every module at once. Each runs before a module's own hooks of its kind."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._autograd.handles import RemovableHandle, add_hook

Hook = Callable[..., Any]
Table = dict[int, Hook]

_global_forward_pre_hooks: Table = {}
_global_forward_hooks: Table = {}
_global_forward_hooks_with_kwargs: dict[int, bool] = {}
_global_forward_hooks_always_called: dict[int, bool] = {}
_global_backward_pre_hooks: Table = {}
_global_backward_hooks: Table = {}
global_last_op_hooks: dict[int, bool] = {}  # Those of the backward hooks that are not full ones.
registration_hooks: dict[str, Table] = {"_parameters": {}, "_buffers": {}, "_modules": {}}


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """Do `register_forward_pre_hook` for every module.

    >>> with rushlight.nn.modules.module.register_module_forward_pre_hook(print):
    ...     _ = rushlight.nn.Identity()(1)
    Identity() (1,)
    """
    return add_hook(_global_forward_pre_hooks, hook)


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """Do `register_forward_hook` for every module.

    >>> with rushlight.nn.modules.module.register_module_forward_hook(print):
    ...     _ = rushlight.nn.Identity()(1)
    Identity() (1,) 1
    """
    options = [_global_forward_hooks_with_kwargs] * with_kwargs
    options += [_global_forward_hooks_always_called] * always_call
    return add_hook(_global_forward_hooks, hook, False, *options)


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    """Do `register_full_backward_pre_hook` for every module.

    >>> with rushlight.nn.modules.module.register_module_full_backward_pre_hook(print):
    ...     rushlight.nn.ReLU()(rushlight.ones((), requires_grad=True)).backward()
    ReLU() (tensor(1.),)
    """
    return add_hook(_global_backward_pre_hooks, hook)


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    """Do `register_full_backward_hook` for every module.

    >>> with rushlight.nn.modules.module.register_module_full_backward_hook(print):
    ...     rushlight.nn.Sigmoid()(rushlight.zeros((), requires_grad=True)).backward()
    Sigmoid() (tensor(0.2500),) (tensor(1.),)
    """
    return add_hook(_global_backward_hooks, hook)


def register_module_backward_hook(hook: Hook) -> RemovableHandle:
    """Do `register_backward_hook` for every module.

    >>> with rushlight.nn.modules.module.register_module_backward_hook(print):
    ...     rushlight.nn.Sigmoid()(rushlight.zeros((), requires_grad=True)).backward()
    Sigmoid() (tensor(0.2500),) (tensor(1.),)
    """
    return add_hook(_global_backward_hooks, hook, False, global_last_op_hooks)


def register_module_parameter_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, parameter)` as one is added. What it returns goes in its place.

    >>> hooks = rushlight.nn.modules.module
    >>> with hooks.register_module_parameter_registration_hook(lambda _, name, p: print(name)):
    ...     _ = rushlight.nn.Linear(1, 1)
    weight
    bias
    """
    return add_hook(registration_hooks["_parameters"], hook)


def register_module_buffer_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, buffer)` as one is added. What it returns goes in its place.

    >>> with rushlight.nn.modules.module.register_module_buffer_registration_hook(print):
    ...     rushlight.nn.Module().register_buffer("steps", rushlight.ones(1))
    Module() steps tensor([1.])
    """
    return add_hook(registration_hooks["_buffers"], hook)


def register_module_module_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, submodule)` as one is added. What it returns goes in its place.

    >>> with rushlight.nn.modules.module.register_module_module_registration_hook(print):
    ...     _ = rushlight.nn.Sequential(rushlight.nn.ReLU())
    Sequential() 0 ReLU()
    """
    return add_hook(registration_hooks["_modules"], hook)
