"""Views, and copies that only move elements about."""

from typing import TYPE_CHECKING

from . import (
    copies,
    embedding,
    expanding,
    joining,
    matrices,
    reordering,
    reshaping,
    splitting,
    windows,
)
from .copies import *
from .embedding import *
from .expanding import *
from .joining import *
from .matrices import *
from .reordering import *
from .reshaping import *
from .splitting import *
from .windows import *

if not TYPE_CHECKING:  # A type checker follows the stars, but cannot read a computed list.
    __all__ = [
        *copies.__all__,
        *embedding.__all__,
        *expanding.__all__,
        *joining.__all__,
        *matrices.__all__,
        *reordering.__all__,
        *reshaping.__all__,
        *splitting.__all__,
        *windows.__all__,
    ]
