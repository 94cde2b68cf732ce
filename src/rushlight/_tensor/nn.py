"""The methods of the neural-network ops."""

from .._lazy.base import Methods
from .._ops.nn import activations, convolution, thresholds


class NeuralNetworkMethods(Methods):
    __slots__ = ()

    conv2 = convolution.conv2
    hardshrink = thresholds.hardshrink
    prelu = activations.prelu
    xcorr2 = convolution.xcorr2
