"""Training across processes and machines, as in `torch.distributed`."""

from .._distributed.world import is_available, is_initialized

__all__ = ["is_available", "is_initialized"]
