"""The methods of the neural-network ops."""

from .._lazy.base import TensorBase
from .._ops.nn import convolution


class NeuralNetworkMethods(TensorBase):
    __slots__ = ()

    conv2 = convolution.conv2
    xcorr2 = convolution.xcorr2
