"""The methods of the neural-network ops."""

from .._lazy.base import Methods
from .._ops.nn import convolution


class NeuralNetworkMethods(Methods):
    __slots__ = ()

    conv2 = convolution.conv2
    xcorr2 = convolution.xcorr2
