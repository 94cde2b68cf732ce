"""The parts of `torch.cpu` that training uses."""

from . import amp

__all__ = ["amp"]
