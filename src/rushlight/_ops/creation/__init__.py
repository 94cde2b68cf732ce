"""The factories: tensors from data, from shapes, from positions and from borrowed memory."""

from .borrowed import from_numpy, from_pointer, frombuffer
from .classic import (
    BFloat16Tensor,
    BoolTensor,
    ByteTensor,
    CharTensor,
    DoubleTensor,
    FloatTensor,
    HalfTensor,
    IntTensor,
    LongTensor,
    ShortTensor,
)
from .data import as_tensor, asarray, tensor
from .fills import (
    empty,
    empty_like,
    empty_pitched,
    empty_strided,
    full,
    full_like,
    ones,
    ones_like,
    scalar_tensor,
    zeros,
    zeros_like,
)
from .options import Layout as layout
from .options import MemoryFormat as memory_format
from .options import channels_last, channels_last_3d, contiguous_format, preserve_format, strided
from .ranges import arange, eye, linspace, logspace, range

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
    "arange",
    "as_tensor",
    "asarray",
    "channels_last",
    "channels_last_3d",
    "contiguous_format",
    "empty",
    "empty_like",
    "empty_pitched",
    "empty_strided",
    "eye",
    "from_numpy",
    "from_pointer",
    "frombuffer",
    "full",
    "full_like",
    "layout",
    "linspace",
    "logspace",
    "memory_format",
    "ones",
    "ones_like",
    "preserve_format",
    "range",
    "scalar_tensor",
    "strided",
    "tensor",
    "zeros",
    "zeros_like",
]
