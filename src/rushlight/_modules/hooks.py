"""Functions that run before and after a module's `forward`."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

_keys = itertools.count()


class Hook(NamedTuple):
    function: Callable[..., Any]
    with_kwargs: bool
    always_call: bool = False


class RemovableHandle:
    """What registering a hook returns. As a context manager, it removes the hook at the end.

    >>> layer = rushlight.nn.Identity()
    >>> with layer.register_forward_hook(lambda module, args, output: -output):
    ...     layer(1)
    -1
    """

    __module__ = "rushlight.utils.hooks"

    def __init__(self, hooks: dict[int, Any]) -> None:
        self._hooks = hooks
        # An unpickled module has keys from another process.
        self.id = next(key for key in _keys if key not in hooks)

    def remove(self) -> None:
        """Remove the hook, if it is still there.

        >>> layer = rushlight.nn.Identity()
        >>> layer.register_forward_hook(lambda module, args, output: -output).remove()
        >>> layer(1)
        1
        """
        self._hooks.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()


def add_hook(hooks: dict[int, Any], hook: object, prepend: bool = False) -> RemovableHandle:
    handle = RemovableHandle(hooks)
    hooks[handle.id] = hook
    for key in list(hooks)[:-1] if prepend else ():
        hooks[key] = hooks.pop(key)
    return handle


class Hooked:
    """The part of `Module` that calls `forward`."""

    forward: Callable[..., Any]
    _forward_pre_hooks: dict[int, Hook]
    _forward_hooks: dict[int, Hook]

    def __init__(self) -> None:
        vars(self).update(_forward_pre_hooks={}, _forward_hooks={})

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not (self._forward_pre_hooks or self._forward_hooks):
            return self.forward(*args, **kwargs)
        waiting, result = list(self._forward_hooks.values()), None

        def run(hook: Hook) -> Any:
            return hook.function(self, args, *[kwargs] * hook.with_kwargs, result)

        try:
            args, kwargs = self._prepared(args, kwargs)
            result = self.forward(*args, **kwargs)
            while waiting:
                if (replacement := run(waiting.pop(0))) is not None:
                    result = replacement
        finally:
            for hook in waiting:
                if hook.always_call:
                    run(hook)
        return result

    def _prepared(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        for hook in list(self._forward_pre_hooks.values()):
            replacement = hook.function(self, args, *[kwargs] * hook.with_kwargs)
            if replacement is None:
                continue
            if hook.with_kwargs:
                args, kwargs = replacement
            else:
                args = replacement if isinstance(replacement, tuple) else (replacement,)
        return args, kwargs

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`. What it returns replaces the arguments.

        With `with_kwargs`, it takes the keywords too, and returns both or nothing.

        >>> layer = rushlight.nn.Identity()
        >>> _ = layer.register_forward_pre_hook(lambda module, args: args[0] * 2)
        >>> layer(rushlight.ones(1))
        tensor([2.])
        """
        return add_hook(self._forward_pre_hooks, Hook(hook, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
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
        return add_hook(self._forward_hooks, Hook(hook, with_kwargs, always_call), prepend)
