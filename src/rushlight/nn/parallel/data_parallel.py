"""The longer path to `DataParallel`."""

from ..._modules.containers import DataParallel

__all__ = ["DataParallel"]
