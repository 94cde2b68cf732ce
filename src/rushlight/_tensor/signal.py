"""The methods of the signal ops."""

from .._lazy.base import Methods
from .._ops.signal import short_time


class SignalMethods(Methods):
    __slots__ = ()

    istft = short_time.istft
    stft = short_time.stft
