"""The CPU, which is also the host that other devices copy from and to."""

from .interface import Interface

__all__ = ["Interface"]
