"""The methods that reduce, scan and order."""

from .._dispatch import in_place
from .._lazy.base import Methods
from .._ops.reductions import (
    differences,
    distinct,
    exponentials,
    extremes,
    hashing,
    histograms,
    norms,
    quantiles,
    scans,
    sorting,
    statistics,
    sums,
)


class ReductionMethods(Methods):
    __slots__ = ()

    diff = differences.diff

    unique = distinct.unique
    unique_consecutive = distinct.unique_consecutive

    log_softmax = exponentials.log_softmax
    logsumexp = exponentials.logsumexp
    softmax = exponentials.softmax

    all = extremes.all
    amax = extremes.amax
    amin = extremes.amin
    aminmax = extremes.aminmax
    any = extremes.any
    argmax = extremes.argmax
    argmin = extremes.argmin
    max = extremes.max
    min = extremes.min

    bincount = histograms.bincount
    hash_tensor = hashing.hash_tensor
    histc = histograms.histc
    histogram = histograms.histogram

    dist = norms.dist
    norm = norms.norm
    renorm = norms.renorm
    renorm_ = in_place(renorm)

    nanquantile = quantiles.nanquantile
    quantile = quantiles.quantile

    cummax = scans.cummax
    cummin = scans.cummin
    cumprod = scans.cumprod
    cumprod_ = in_place(cumprod)
    cumsum = scans.cumsum
    cumsum_ = in_place(cumsum)
    logcumsumexp = scans.logcumsumexp

    argsort = sorting.argsort
    kthvalue = sorting.kthvalue
    median = sorting.median
    mode = sorting.mode
    msort = sorting.msort
    nanmedian = sorting.nanmedian
    sort = sorting.sort
    topk = sorting.topk

    corrcoef = statistics.corrcoef
    cov = statistics.cov
    std = statistics.std
    var = statistics.var

    count_nonzero = sums.count_nonzero
    mean = sums.mean
    nanmean = sums.nanmean
    nansum = sums.nansum
    prod = sums.prod
    sum = sums.sum
    sum_square = sums.sum_square
    sum_to_size = sums.sum_to_size
    trace = sums.trace
    reduce = sums.fold
