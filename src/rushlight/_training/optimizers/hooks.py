"""Functions that run around an optimiser's step, and around saving and loading its state."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..._autograd.handles import RemovableHandle, add_hook

Hook = Callable[..., Any]
Table = dict[int, Hook]

_global_optimizer_pre_hooks: Table = {}
_global_optimizer_post_hooks: Table = {}


def register_optimizer_step_pre_hook(hook: Hook) -> RemovableHandle:
    """Do `register_step_pre_hook` for every optimiser. It runs before an optimiser's own hooks.

    >>> from rushlight.optim.optimizer import register_optimizer_step_pre_hook
    >>> with register_optimizer_step_pre_hook(lambda *arguments: print("stepping")):
    ...     rushlight.optim.SGD([rushlight.ones(1)]).step()
    stepping
    """
    return add_hook(_global_optimizer_pre_hooks, hook)


def register_optimizer_step_post_hook(hook: Hook) -> RemovableHandle:
    """Do `register_step_post_hook` for every optimiser. It runs after an optimiser's own hooks.

    >>> from rushlight.optim.optimizer import register_optimizer_step_post_hook
    >>> with register_optimizer_step_post_hook(lambda *arguments: print("stepped")):
    ...     rushlight.optim.SGD([rushlight.ones(1)]).step()
    stepped
    """
    return add_hook(_global_optimizer_post_hooks, hook)


def with_hooks(step: Callable[..., Any]) -> Callable[..., Any]:
    is_foreign = not str(step.__module__).startswith("rushlight.")  # Our own leave nothing pending.

    @functools.wraps(step)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        self = args[0]
        for hook in [
            *_global_optimizer_pre_hooks.values(),
            *self._optimizer_step_pre_hooks.values(),
        ]:
            if (replacement := hook(self, args, kwargs)) is None:
                continue
            if not (isinstance(replacement, tuple) and len(replacement) == 2):
                raise RuntimeError(
                    f"step: a pre-hook returned a {type(replacement).__name__}, but it must return "
                    "None or the pair (args, kwargs)"
                )
            args, kwargs = replacement
        result = step(*args, **kwargs)
        if is_foreign:
            self._settle_()
        for hook in [
            *self._optimizer_step_post_hooks.values(),
            *_global_optimizer_post_hooks.values(),
        ]:
            hook(self, args, kwargs)
        return result

    return hooked


def through_hooks(hooks: Table, optimizer: object, state: dict[str, Any]) -> dict[str, Any]:
    for hook in list(hooks.values()):
        if (replacement := hook(optimizer, state)) is not None:
            state = replacement
    return state


class Hooked:
    """The part of `Optimizer` that keeps those functions."""

    _optimizer_step_pre_hooks: Table
    _optimizer_step_post_hooks: Table
    _optimizer_state_dict_pre_hooks: Table
    _optimizer_state_dict_post_hooks: Table
    _optimizer_load_state_dict_pre_hooks: Table
    _optimizer_load_state_dict_post_hooks: Table

    def _patch_step_function(self) -> None:
        """Make the tables, and have this class's `step` call the hooks, whoever wrote it."""
        for table in Hooked.__annotations__:
            vars(self).setdefault(table, {})
        kind: Any = type(self)
        if not getattr(kind.step, "hooked", False):
            kind.step = self.profile_hook_step(kind.step)
            kind.step.hooked = True

    @staticmethod
    def profile_hook_step(func: Callable[..., Any]) -> Callable[..., Any]:
        """Return a `step` method that calls the hooks too. Every subclass's gets this by itself.

        >>> step = rushlight.optim.Optimizer.profile_hook_step(lambda self: "stepped")
        >>> step(rushlight.optim.SGD([rushlight.ones(1)]))
        'stepped'
        """
        return with_hooks(func)

    def register_step_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step. It may return those two, changed.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)])
        >>> _ = optimizer.register_step_pre_hook(lambda optimizer, args, kwargs: print(kwargs))
        >>> optimizer.step(closure=None)
        {'closure': None}
        """
        return add_hook(self._optimizer_step_pre_hooks, hook)

    def register_step_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)])
        >>> _ = optimizer.register_step_post_hook(lambda optimizer, args, kwargs: print("stepped"))
        >>> optimizer.step()
        stepped
        """
        return add_hook(self._optimizer_step_post_hooks, hook)

    def register_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` before `state_dict` reads anything.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)])
        >>> _ = optimizer.register_state_dict_pre_hook(lambda optimizer: print("saving"))
        >>> _ = optimizer.state_dict()
        saving
        """
        return add_hook(self._optimizer_state_dict_pre_hooks, hook, prepend)

    def register_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)`, which may edit that state or return another.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)])
        >>> _ = optimizer.register_state_dict_post_hook(lambda _, state: {**state, "epoch": 3})
        >>> list(optimizer.state_dict())
        ['state', 'param_groups', 'epoch']
        """
        return add_hook(self._optimizer_state_dict_post_hooks, hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` before loading. It may edit that or return another.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)])
        >>> _ = optimizer.register_load_state_dict_pre_hook(lambda _, state: state["inner"])
        >>> optimizer.load_state_dict({"inner": optimizer.state_dict()})
        """
        return add_hook(self._optimizer_load_state_dict_pre_hooks, hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer)` after loading.

        >>> optimizer = rushlight.optim.SGD([rushlight.ones(1)])
        >>> _ = optimizer.register_load_state_dict_post_hook(lambda optimizer: print("loaded"))
        >>> optimizer.load_state_dict(optimizer.state_dict())
        loaded
        """
        return add_hook(self._optimizer_load_state_dict_post_hooks, hook, prepend)
