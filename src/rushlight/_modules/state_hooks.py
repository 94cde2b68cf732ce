"""Functions that run before and after a module gives or loads its state."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from .._autograd.handles import RemovableHandle, add_hook

Hook = Callable[..., Any]


class StateHooked:
    """The part of `Module` that keeps those functions.

    Each table is made on first use, so a module has them all, however it was unpickled.
    """

    @cached_property
    def _state_dict_pre_hooks(self) -> dict[int, Hook]:
        return {}

    @cached_property
    def _state_dict_hooks(self) -> dict[int, tuple[Hook, bool]]:
        """Each is with whether it may return another state."""
        return {}

    @cached_property
    def _load_state_dict_pre_hooks(self) -> dict[int, tuple[Hook, bool]]:
        """Each is with whether it takes the module."""
        return {}

    @cached_property
    def _load_state_dict_post_hooks(self) -> dict[int, Hook]:
        return {}

    def register_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before `state_dict` reads this module.

        >>> layer = rushlight.nn.RMSNorm(2)
        >>> _ = layer.register_state_dict_pre_hook(lambda module, *rest: module.half())
        >>> layer.state_dict()["weight"].dtype
        torch.float16
        """
        return add_hook(self._state_dict_pre_hooks, hook)

    def _register_state_dict_hook(self, hook: Hook) -> RemovableHandle:
        """Add a post-hook whose result, if this is the outermost module, replaces the state."""
        return add_hook(self._state_dict_hooks, (hook, True))

    def register_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, local_metadata)`, which may edit that state.

        >>> def rename(module, state, prefix, local_metadata):
        ...     state[prefix + "gamma"] = state.pop(prefix + "weight")
        >>> layer = rushlight.nn.RMSNorm(2)
        >>> _ = layer.register_state_dict_post_hook(rename)
        >>> list(layer.state_dict())
        ['gamma']
        """
        return add_hook(self._state_dict_hooks, (hook, False))

    def _register_load_state_dict_pre_hook(
        self, hook: Hook, with_module: bool = False
    ) -> RemovableHandle:
        return add_hook(self._load_state_dict_pre_hooks, (hook, with_module))

    def register_load_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, ...)` before loading. It may edit that state.

        >>> def rename(module, state, prefix, *rest):
        ...     state[prefix + "weight"] = state.pop(prefix + "gamma")
        >>> layer = rushlight.nn.RMSNorm(2)
        >>> _ = layer.register_load_state_dict_pre_hook(rename)
        >>> layer.load_state_dict({"gamma": rushlight.ones(2)})
        <All keys matched successfully>
        """
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def register_load_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(module, incompatible_keys)` once this module and those below it have loaded.

        It may edit the two lists of keys, and so change what a strict load refuses.

        >>> def forgive(module, keys):
        ...     keys.missing_keys.clear()
        >>> layer = rushlight.nn.RMSNorm(2)
        >>> _ = layer.register_load_state_dict_post_hook(forgive)
        >>> layer.load_state_dict({})
        <All keys matched successfully>
        """
        return add_hook(self._load_state_dict_post_hooks, hook)
