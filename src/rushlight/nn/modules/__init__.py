"""The longer paths by which programs import from `torch.nn`."""

from ..._modules.module import Module
from . import loss, utils

__all__ = ["Module", "loss", "utils"]
