"""The host, under the names that code for any device asks for."""

from . import amp

__all__ = ["amp"]
