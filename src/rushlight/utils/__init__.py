"""The parts of `torch.utils` that models and libraries import even when they do not train."""

from . import checkpoint, dlpack, hooks

__all__ = ["checkpoint", "dlpack", "hooks"]
