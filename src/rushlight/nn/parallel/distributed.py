"""The longer path to `DistributedDataParallel`."""

from ..._replicas.wrapper import DistributedDataParallel

__all__ = ["DistributedDataParallel"]
