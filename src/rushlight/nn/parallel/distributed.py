"""The longer path to `DistributedDataParallel`."""

from ..._modules.replicas import DistributedDataParallel

__all__ = ["DistributedDataParallel"]
