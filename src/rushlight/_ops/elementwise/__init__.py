"""The elementwise ops."""

from typing import TYPE_CHECKING

from . import (
    arithmetic,
    bitwise,
    comparison,
    complex_parts,
    division,
    exponential,
    overwriting,
    powers,
    promoting,
    rounding,
    selection,
    signs,
    special_functions,
    trigonometric,
)
from . import complex_rules as complex_rules  # Importing it registers the rules.
from .arithmetic import *
from .bitwise import *
from .comparison import *
from .complex_parts import *
from .division import *
from .exponential import *
from .overwriting import *
from .powers import *
from .promoting import *
from .rounding import *
from .selection import *
from .signs import *
from .special_functions import *
from .trigonometric import *

# A type checker cannot read a computed list, and without one it exports what the stars bring.
if not TYPE_CHECKING:
    __all__ = [
        *arithmetic.__all__,
        *bitwise.__all__,
        *comparison.__all__,
        *complex_parts.__all__,
        *division.__all__,
        *exponential.__all__,
        *overwriting.__all__,
        *powers.__all__,
        *promoting.__all__,
        *rounding.__all__,
        *selection.__all__,
        *signs.__all__,
        *special_functions.__all__,
        *trigonometric.__all__,
    ]
