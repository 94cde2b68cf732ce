"""Window functions, with SciPy's names and arguments."""

from .._ops.naming import adopt_exports as _adopt_exports
from .._ops.signal.scipy_windows import (
    bartlett,
    blackman,
    cosine,
    exponential,
    gaussian,
    general_cosine,
    general_hamming,
    hamming,
    hann,
    kaiser,
    nuttall,
)
from .._stand_in.missing import explain_missing_names_everywhere as _explain_missing_names

__all__ = [
    "bartlett",
    "blackman",
    "cosine",
    "exponential",
    "gaussian",
    "general_cosine",
    "general_hamming",
    "hamming",
    "hann",
    "kaiser",
    "nuttall",
]

_adopt_exports(__name__)
_explain_missing_names(__name__)
