"""PyTorch's tensor API, compiled into fused, vectorised, threaded kernels."""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from ._core.layout import Size as Size
from ._dtype_names import *
from ._ops.controls import *
from ._ops.conversion import *
from ._ops.creation import *
from ._ops.elementwise import *
from ._ops.indexing import *
from ._ops.linalg import *
from ._ops.printing import *
from ._ops.random import *
from ._ops.reductions import *
from ._ops.shaping import *
from ._ops.signal import *
from ._tensor import Tensor as Tensor

__version__ = "0.1.0"
