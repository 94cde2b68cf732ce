"""What a program asks about accelerators and libraries that Rushlight does not use."""

from __future__ import annotations


def is_available() -> bool:
    """Return False, since Rushlight does not use this.

    >>> rushlight.backends.mps.is_available()
    False
    """
    return False
