"""Functions that run before and after a module's `forward`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._autograd.handles import RemovableHandle, add_hook
from .._prims import warn

# These are plain tuples, since a module's pickle may name no private class.
PreHook = tuple[Callable[..., Any], bool]  # With whether it takes the keywords.
Hook = tuple[Callable[..., Any], bool, bool]  # And then whether it runs on errors too.


class Hooked:
    """The part of `Module` that calls `forward`."""

    forward: Callable[..., Any]
    _forward_pre_hooks: dict[int, PreHook]
    _forward_hooks: dict[int, Hook]

    def __init__(self) -> None:
        vars(self).update(_forward_pre_hooks={}, _forward_hooks={})

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not (self._forward_pre_hooks or self._forward_hooks):
            return self.forward(*args, **kwargs)
        result, started = None, set()

        def run(hook: Callable[..., Any], with_kwargs: bool) -> Any:
            return hook(self, args, kwargs, result) if with_kwargs else hook(self, args, result)

        # Each table is read when its turn comes, since what ran before may have changed it.
        try:
            for before in list(self._forward_pre_hooks.values()):
                args, kwargs = self._prepared_(*before, args, kwargs)
            result = self.forward(*args, **kwargs)
            for key, (hook, with_kwargs, _) in list(self._forward_hooks.items()):
                started.add(key)
                if (replacement := run(hook, with_kwargs)) is not None:
                    result = replacement
        except Exception:
            for key, (hook, with_kwargs, always_call) in list(self._forward_hooks.items()):
                if always_call and key not in started:
                    try:
                        run(hook, with_kwargs)
                    except Exception as error:  # It must not hide the first one.
                        warn(f"after an error, a hook with always_call failed too: {error!r}")
            raise
        return result

    def _prepared_(
        self,
        hook: Callable[..., Any],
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
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`. What it returns replaces the arguments.

        With `with_kwargs`, it takes the keywords too, and returns both or nothing.

        >>> layer = rushlight.nn.Identity()
        >>> _ = layer.register_forward_pre_hook(lambda module, args: args[0] * 2)
        >>> layer(rushlight.ones(1))
        tensor([2.])
        """
        return add_hook(self._forward_pre_hooks, (hook, with_kwargs), prepend)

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
        return add_hook(self._forward_hooks, (hook, with_kwargs, always_call), prepend)
