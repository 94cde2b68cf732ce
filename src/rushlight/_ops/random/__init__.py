"""Random numbers, from a counter-based generator."""

from typing import TYPE_CHECKING

from . import conditional, factories, generator
from .conditional import *
from .factories import *
from .generator import *

# A type checker cannot read a computed list, and without one it exports what the stars bring.
if not TYPE_CHECKING:
    __all__ = [*conditional.__all__, *factories.__all__, *generator.__all__]
