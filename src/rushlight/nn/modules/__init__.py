"""The longer paths by which programs import from `torch.nn`."""

from ..._modules.module import Module
from . import batchnorm, loss, module, utils

__all__ = ["Module", "batchnorm", "loss", "module", "utils"]
