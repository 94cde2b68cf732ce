"""Special functions, under SciPy's names as well as PyTorch's own."""

from ._ops.elementwise import (
    digamma,
    erf,
    erfc,
    erfinv,
    exp2,
    expm1,
    i0,
    log1p,
    logit,
    round,
    sinc,
    xlogy,
)
from ._ops.elementwise import digamma as psi
from ._ops.elementwise import lgamma as gammaln
from ._ops.elementwise import sigmoid as expit
from ._ops.elementwise.special_functions import entr, ndtr
from ._ops.reductions.exponentials import log_softmax, logsumexp, softmax

__all__ = [
    "digamma",
    "entr",
    "erf",
    "erfc",
    "erfinv",
    "exp2",
    "expit",
    "expm1",
    "gammaln",
    "i0",
    "log1p",
    "log_softmax",
    "logit",
    "logsumexp",
    "ndtr",
    "psi",
    "round",
    "sinc",
    "softmax",
    "xlogy",
]
