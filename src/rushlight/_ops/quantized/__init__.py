"""Quantized tensors. Every op reads them through the engine; here they are made and written."""

from . import conversions, faking, names, queries
from .conversions import *
from .faking import *
from .names import *
from .queries import *

__all__: list[str] = []
__all__ += conversions.__all__
__all__ += faking.__all__
__all__ += names.__all__
__all__ += queries.__all__
