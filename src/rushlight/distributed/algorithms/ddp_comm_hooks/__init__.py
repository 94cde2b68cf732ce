"""Other ways to average gradients."""

from . import default_hooks

__all__ = ["default_hooks"]
