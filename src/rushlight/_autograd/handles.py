"""Adding a hook to a table, and taking it out again."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Self

_keys = itertools.count()


class RemovableHandle:
    """What registering a hook returns. As a context manager, it removes the hook at the end.

    >>> layer = rushlight.nn.Identity()
    >>> with layer.register_forward_hook(lambda module, args, output: -output):
    ...     layer(1)
    -1
    """

    _extras: Sequence[dict[int, Any]] = ()

    def __init__(self, hooks_dict: dict[int, Any], *, extra_dict: Any = None) -> None:
        """`extra_dict` is a table, or a list of them, that may have the hook's key too."""
        self._hooks = hooks_dict
        self._extras = [extra_dict] if isinstance(extra_dict, dict) else extra_dict or []
        # An unpickled module has keys from another process.
        self.id = next(key for key in _keys if key not in hooks_dict)

    def remove(self) -> None:
        """Remove the hook, if it is still there.

        >>> layer = rushlight.nn.Identity()
        >>> layer.register_forward_hook(lambda module, args, output: -output).remove()
        >>> layer(1)
        1
        """
        for table in self._hooks, *self._extras:
            table.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()


def add_hook(
    hooks: dict[int, Any], hook: object, prepend: bool = False, *options: dict[int, bool]
) -> RemovableHandle:
    """Each of `options` is a table of the hooks that have some option, as this one does."""
    handle = RemovableHandle(hooks, extra_dict=options)
    hooks[handle.id] = hook
    for table in options:
        table[handle.id] = True
    for key in list(hooks)[:-1] if prepend else ():
        hooks[key] = hooks.pop(key)
    return handle
