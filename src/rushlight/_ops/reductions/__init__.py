"""Reductions, scans and ordering."""

from .exponentials import log_softmax, logsumexp, softmax
from .extremes import all, amax, amin, aminmax, any, argmax, argmin, max, min
from .norms import dist, norm, renorm
from .statistics import corrcoef, cov, std, std_mean, var, var_mean
from .sums import count_nonzero, mean, nanmean, nansum, prod, sum, sum_square, trace

__all__ = [
    "all",
    "amax",
    "amin",
    "aminmax",
    "any",
    "argmax",
    "argmin",
    "corrcoef",
    "count_nonzero",
    "cov",
    "dist",
    "log_softmax",
    "logsumexp",
    "max",
    "mean",
    "min",
    "nanmean",
    "nansum",
    "norm",
    "prod",
    "renorm",
    "softmax",
    "std",
    "std_mean",
    "sum",
    "sum_square",
    "trace",
    "var",
    "var_mean",
]
