"""What programs import from PyTorch's private package of this name."""

from . import collate, pin_memory, worker

__all__ = ["collate", "pin_memory", "worker"]
