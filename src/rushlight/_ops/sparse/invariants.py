"""Checking all of a new sparse tensor's indices, and the switch that asks for it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ClassVar

from .contents import Contents
from .layouts import INDEX_NAMES, sparse_csc


class check_sparse_tensor_invariants:
    """A block, or a decorator, in which the factories check all their indices at once.

    Elsewhere, indices are checked for their range when they are first used, and not for order.

    >>> with rushlight.sparse.check_sparse_tensor_invariants():
    ...     rushlight.sparse_coo_tensor([[5]], [1.0], (2,))
    Traceback (most recent call last):
    RuntimeError: size is inconsistent with indices: for dim 0, size is 2 but found index 5
    """

    _is_on: ClassVar[bool] = False

    def __init__(self, enable: bool = True) -> None:
        self.state = enable
        self.saved_state: bool | None = None

    @staticmethod
    def is_enabled() -> bool:
        """Say whether the factories check.

        >>> rushlight.sparse.check_sparse_tensor_invariants.is_enabled()
        False
        """
        return check_sparse_tensor_invariants._is_on

    @staticmethod
    def enable() -> None:
        """Make the factories check, until `disable`."""
        check_sparse_tensor_invariants._is_on = True

    @staticmethod
    def disable() -> None:
        """Undo `enable`."""
        check_sparse_tensor_invariants._is_on = False

    def __enter__(self) -> None:
        if self.saved_state is not None:
            raise RuntimeError("This context manager instance is already activated; make another")
        self.saved_state = self.is_enabled()
        check_sparse_tensor_invariants._is_on = bool(self.state)

    def __exit__(self, *error: object) -> None:
        check_sparse_tensor_invariants._is_on, self.saved_state = bool(self.saved_state), None

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            with type(self)(self.state):
                return function(*args, **kwargs)

        return checked


def check_invariants(contents: Contents) -> None:
    pattern = contents.pattern
    pattern = pattern.transposed() if contents.form.layout is sparse_csc else pattern
    if contents.is_coalesced and pattern.merge() is not None:
        name = INDEX_NAMES[contents.form.layout][-1]
        raise RuntimeError(f"the tensor counts as coalesced, so {name} must be sorted and distinct")
