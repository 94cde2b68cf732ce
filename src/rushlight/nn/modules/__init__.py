"""The longer paths by which programs import from `torch.nn`."""

from ..._modules.module import Module
from . import batchnorm, loss, utils

__all__ = ["Module", "batchnorm", "loss", "utils"]
