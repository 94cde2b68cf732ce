"""Adding a hook to a table, and taking it out again."""

from __future__ import annotations

import itertools
from typing import Any, Self

_keys = itertools.count()


class RemovableHandle:
    """What registering a hook returns. As a context manager, it removes the hook at the end.

    >>> layer = rushlight.nn.Identity()
    >>> with layer.register_forward_hook(lambda module, args, output: -output):
    ...     layer(1)
    -1
    """

    def __init__(self, hooks_dict: dict[int, Any]) -> None:
        self._hooks = hooks_dict
        # An unpickled module has keys from another process.
        self.id = next(key for key in _keys if key not in hooks_dict)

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
