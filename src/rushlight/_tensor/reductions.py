"""The methods that reduce, scan and order."""

from .._graph import in_place
from .._graph.base import TensorBase
from .._ops.reductions import exponentials, extremes, norms, statistics, sums


class ReductionMethods(TensorBase):
    __slots__ = ()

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

    dist = norms.dist
    norm = norms.norm
    renorm = norms.renorm
    renorm_ = in_place(renorm)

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
    trace = sums.trace
    reduce = sums.fold
