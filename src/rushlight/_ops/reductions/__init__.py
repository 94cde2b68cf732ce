"""Reductions, scans and ordering."""

from .differences import cumulative_trapezoid, diff, gradient, trapezoid, trapz
from .distinct import unique, unique_consecutive
from .exponentials import log_softmax, logsumexp, softmax
from .extremes import all, amax, amin, aminmax, any, argmax, argmin, max, min
from .hashing import hash_tensor
from .histograms import bincount, histc, histogram, histogramdd
from .norms import dist, norm, renorm
from .quantiles import nanquantile, quantile
from .scans import cummax, cummin, cumprod, cumsum, logcumsumexp
from .sorting import argsort, kthvalue, median, mode, msort, nanmedian, sort, topk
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
    "argsort",
    "bincount",
    "corrcoef",
    "count_nonzero",
    "cov",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "cumulative_trapezoid",
    "diff",
    "dist",
    "gradient",
    "hash_tensor",
    "histc",
    "histogram",
    "histogramdd",
    "kthvalue",
    "log_softmax",
    "logcumsumexp",
    "logsumexp",
    "max",
    "mean",
    "median",
    "min",
    "mode",
    "msort",
    "nanmean",
    "nanmedian",
    "nanquantile",
    "nansum",
    "norm",
    "prod",
    "quantile",
    "renorm",
    "softmax",
    "sort",
    "std",
    "std_mean",
    "sum",
    "sum_square",
    "topk",
    "trace",
    "trapezoid",
    "trapz",
    "unique",
    "unique_consecutive",
    "var",
    "var_mean",
]
