"""The methods of the random ops."""

from .._lazy.base import Methods
from .._ops.random import conditional, filling


class RandomMethods(Methods):
    __slots__ = ()

    bernoulli = conditional.bernoulli
    multinomial = conditional.multinomial

    bernoulli_ = filling.bernoulli_
    cauchy_ = filling.cauchy_
    exponential_ = filling.exponential_
    geometric_ = filling.geometric_
    log_normal_ = filling.log_normal_
    normal_ = filling.normal_
    random_ = filling.random_
    uniform_ = filling.uniform_
