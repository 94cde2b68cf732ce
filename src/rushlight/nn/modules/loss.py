"""The losses, with the base class that programs derive their own from."""

from ..._modules.criteria import CrossEntropyLoss, L1Loss, MSELoss, _Loss

__all__ = ["CrossEntropyLoss", "L1Loss", "MSELoss", "_Loss"]
