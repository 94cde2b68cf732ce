"""Functions to stand for PyTorch's hints and questions, where no answer can change a result."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any


def answering(answer: object) -> Callable[..., Any]:
    return lambda *args, **kwargs: answer


nothing, no, yes, zero = map(answering, (None, False, True, 0))


def unchanged(thing: Any, *args: object, **kwargs: object) -> Any:
    return thing


def decorator(thing: Any = None, *args: object, **kwargs: object) -> Any:
    """Leave a function as it is, whether used as `@decorator` or as `@decorator(options)`."""
    return thing if callable(thing) else unchanged


class block(contextlib.ContextDecorator):
    """A block, or a decorator, that takes any options and changes nothing."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        pass
