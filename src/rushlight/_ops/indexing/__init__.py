"""The indexing ops."""

from . import elements, masks, searching, slices, subscripts
from .elements import *
from .masks import *
from .searching import *
from .slices import *
from .subscripts import *

__all__: list[str] = []
__all__ += elements.__all__
__all__ += masks.__all__
__all__ += searching.__all__
__all__ += slices.__all__
__all__ += subscripts.__all__
