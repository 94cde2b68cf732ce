"""Functions that run before and after a module's `forward`, and its backward pass."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from .._autograd.handles import RemovableHandle, add_hook
from .._prims import warn
from .backward_hooks import BackwardWatch, watch_last_op
from .global_hooks import (
    Hook,
    Table,
    _global_backward_hooks,
    _global_backward_pre_hooks,
    _global_forward_hooks,
    _global_forward_hooks_always_called,
    _global_forward_hooks_with_kwargs,
    _global_forward_pre_hooks,
    global_last_op_hooks,
)

# Each table of hooks, and the tables of those among them that have some option.
_OPTIONS = {
    "_forward_pre_hooks": ("_forward_pre_hooks_with_kwargs",),
    "_forward_hooks": ("_forward_hooks_with_kwargs", "_forward_hooks_always_called"),
    "_backward_pre_hooks": (),
    "_backward_hooks": (),
}
HOOK_TABLES = [name for table, options in _OPTIONS.items() for name in (table, *options)]


class Hooked:
    """The part of `Module` that calls `forward`. Programs read its tables, as in PyTorch."""

    forward: Callable[..., Any]
    _forward_pre_hooks: Table
    _forward_pre_hooks_with_kwargs: dict[int, bool]
    _forward_hooks: Table
    _forward_hooks_with_kwargs: dict[int, bool]
    _forward_hooks_always_called: dict[int, bool]
    _backward_pre_hooks: Table
    _backward_hooks: Table
    _is_full_backward_hook: bool | None = None

    def _make_hook_tables_(self) -> None:
        vars(self).update({name: {} for name in HOOK_TABLES})

    def _complete_hooks_(self) -> None:
        """Pickles from 0.1 lack some tables, and have each hook in a tuple with its options."""
        for name in HOOK_TABLES:
            vars(self).setdefault(name, {})
        for name, options in _OPTIONS.items():
            for key, entry in (hooks := vars(self)[name]).items():
                if type(entry) is tuple:
                    hooks[key], *choices = entry
                    for option, is_chosen in zip(options, choices, strict=True):
                        vars(self)[option].update({key: True} if is_chosen else {})

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (
            self._forward_pre_hooks
            or self._forward_hooks
            or self._backward_pre_hooks
            or self._backward_hooks
            or _global_forward_pre_hooks
            or _global_forward_hooks
            or _global_backward_pre_hooks
            or _global_backward_hooks
        ):
            return self._call_with_hooks_(args, kwargs)
        return self.forward(*args, **kwargs)

    _call_impl = _wrapped_call_impl = __call__  # Libraries call these, to pass over their own.

    def _call_with_hooks_(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result, started = None, set()
        watch, last_op_hooks = self._backward_watchers_()

        def run(hook: Hook, with_kwargs: bool) -> Any:
            return hook(self, args, kwargs, result) if with_kwargs else hook(self, args, result)

        # Each table is read when its turn comes, since what ran before may have changed it.
        try:
            for hook in list(_global_forward_pre_hooks.values()):
                args, kwargs = self._prepared_(hook, False, args, kwargs)
            for key, hook in list(self._forward_pre_hooks.items()):
                with_kwargs = key in self._forward_pre_hooks_with_kwargs
                args, kwargs = self._prepared_(hook, with_kwargs, args, kwargs)
            args = args if watch is None else watch.inputs(args)
            result = self.forward(*args, **kwargs)
            for key, hook, with_kwargs, _ in self._after_forward_():
                started.add(key)
                if (replacement := run(hook, with_kwargs)) is not None:
                    result = replacement
        except Exception:
            for key, hook, with_kwargs, always_call in self._after_forward_():
                if always_call and key not in started:
                    try:
                        run(hook, with_kwargs)
                    except Exception as error:  # It must not hide the first one.
                        warn(f"after an error, a hook with always_call failed too: {error!r}")
            raise
        result = result if watch is None else watch.outputs(result)
        if last_op_hooks:
            watch_last_op(self, last_op_hooks, result)
        return result

    def _after_forward_(self) -> list[tuple[int, Hook, bool, bool]]:
        """List each key and hook, whether it takes the keywords, and whether errors call it."""
        shared = _global_forward_hooks_with_kwargs, _global_forward_hooks_always_called
        own = self._forward_hooks_with_kwargs, self._forward_hooks_always_called
        tables = (_global_forward_hooks, *shared), (self._forward_hooks, *own)
        return [
            (key, hook, key in with_kwargs, key in always_called)
            for hooks, with_kwargs, always_called in tables
            for key, hook in hooks.items()
        ]

    def _backward_watchers_(self) -> tuple[BackwardWatch | None, list[Hook]]:
        pre_hooks = [*_global_backward_pre_hooks.values(), *self._backward_pre_hooks.values()]
        full: list[Hook] = []
        on_last_op: list[Hook] = []
        for key, hook in _global_backward_hooks.items():
            (on_last_op if key in global_last_op_hooks else full).append(hook)
        (full if self._is_full_backward_hook else on_last_op).extend(self._backward_hooks.values())
        return BackwardWatch(self, pre_hooks, full) if pre_hooks or full else None, on_last_op

    def _prepared_(
        self,
        hook: Hook,
        with_kwargs: bool,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> tuple[Any, Any]:
        replacement = hook(self, args, kwargs) if with_kwargs else hook(self, args)
        if replacement is None:
            return args, kwargs
        if not with_kwargs:
            return replacement if isinstance(replacement, tuple) else (replacement,), kwargs
        if not (isinstance(replacement, tuple) and len(replacement) == 2):
            raise RuntimeError(
                f"a forward pre-hook returned a {type(replacement).__name__}, but with_kwargs "
                "needs None or the pair (args, kwargs)"
            )
        return replacement

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`. What it returns replaces the arguments.

        With `with_kwargs`, it takes the keywords too, and returns both or nothing.

        >>> layer = rushlight.nn.Identity()
        >>> _ = layer.register_forward_pre_hook(lambda module, args: args[0] * 2)
        >>> layer(rushlight.ones(1))
        tensor([2.])
        """
        return self._add_hook_("_forward_pre_hooks", hook, prepend, with_kwargs)

    def register_forward_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`. What it returns replaces the output.

        With `with_kwargs`, the keywords follow `args`. With `always_call`, it runs on errors too.

        >>> model = rushlight.nn.Sequential(rushlight.nn.ReLU(), rushlight.nn.Tanh())
        >>> _ = model[0].register_forward_hook(lambda module, args, output: print(output))
        >>> _ = model(rushlight.tensor([-1.0, 2.0]))
        tensor([0., 2.])
        """
        return self._add_hook_("_forward_hooks", hook, prepend, with_kwargs, always_call)

    def _add_hook_(self, name: str, hook: Hook, prepend: bool, *choices: bool) -> RemovableHandle:
        options, hooks = [getattr(self, option) for option in _OPTIONS[name]], getattr(self, name)
        for table in options:  # A handle that 0.1 pickled leaves its hook's options behind.
            for key in table.keys() - hooks.keys():
                del table[key]
        return add_hook(hooks, hook, prepend, *itertools.compress(options, choices))

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_outputs)` as they arrive. What it returns replaces them.

        >>> layer, x = rushlight.nn.ReLU(), rushlight.ones((), requires_grad=True)
        >>> _ = layer.register_full_backward_pre_hook(lambda module, grads: (grads[0] * 3,))
        >>> layer(x).backward()
        >>> x.grad
        tensor(3.)
        """
        return add_hook(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_inputs, grad_outputs)`. What it returns replaces `grad_inputs`.

        Those are for the arguments by position. Neither they nor the outputs may change in place.

        >>> layer = rushlight.nn.Sigmoid()
        >>> _ = layer.register_full_backward_hook(print)
        >>> layer(rushlight.zeros((), requires_grad=True)).backward()
        Sigmoid() (tensor(0.2500),) (tensor(1.),)
        """
        return self._add_backward_hook_(hook, prepend, True)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """Do `register_full_backward_hook`, but with the gradients of just the module's last op.

        >>> layer = rushlight.nn.Sigmoid()
        >>> _ = layer.register_backward_hook(print)
        >>> layer(rushlight.zeros((), requires_grad=True)).backward()
        Sigmoid() (tensor(0.2500),) (tensor(1.),)
        """
        return self._add_backward_hook_(hook, False, False)

    def _add_backward_hook_(self, hook: Hook, prepend: bool, is_full: bool) -> RemovableHandle:
        if self._backward_hooks and bool(self._is_full_backward_hook) is not is_full:
            raise RuntimeError("a module cannot have both full backward hooks and the older kind")
        self._is_full_backward_hook = is_full
        return add_hook(self._backward_hooks, hook, prepend)
