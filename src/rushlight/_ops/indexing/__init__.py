"""The indexing ops."""

from typing import TYPE_CHECKING

from . import elements, masks, searching, segments, slices, subscripts
from .elements import *
from .masks import *
from .searching import *
from .segments import *
from .slices import *
from .subscripts import *

if not TYPE_CHECKING:  # A type checker follows the stars, but cannot read a computed list.
    __all__ = [
        *elements.__all__,
        *masks.__all__,
        *searching.__all__,
        *segments.__all__,
        *slices.__all__,
        *subscripts.__all__,
    ]
