"""The batch norms, with the base classes by which programs recognise them."""

from ..._modules.lazy import LazyBatchNorm1d, LazyBatchNorm2d, LazyBatchNorm3d
from ..._modules.lazy import _LazyNormBase as _LazyNormBase
from ..._modules.norms import BatchNorm1d, BatchNorm2d, BatchNorm3d, SyncBatchNorm
from ..._modules.norms import _BatchNorm as _BatchNorm
from ..._modules.norms import _NormBase as _NormBase

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "LazyBatchNorm1d",
    "LazyBatchNorm2d",
    "LazyBatchNorm3d",
    "SyncBatchNorm",
]
