"""The `Tensor` class. Each base lists the methods of one family of ops."""

from typing import TYPE_CHECKING

from .._dispatch.methods import give_own_methods
from .._dispatch.overrides import keep_class
from .._dispatch.signatures import plain_classes
from .._lazy.base import Core, register
from .._ops.naming import adopt_methods
from .attributes import Attributes
from .conversion import ConversionMethods
from .creation import CreationMethods
from .cuda import CudaMethods
from .earlier_homes import offer_earlier_homes
from .elementwise import ElementwiseMethods
from .exchange import ExchangeMethods
from .gradients import GradientMethods
from .indexing import IndexingMethods
from .linalg import LinalgMethods
from .nn import NeuralNetworkMethods
from .quantized import QuantizedMethods
from .quick import QuickMethods
from .random import RandomMethods
from .reductions import ReductionMethods
from .shaping import ShapingMethods
from .signal import SignalMethods
from .sparse import SparseMethods
from .standard import StandardMethods
from .storage import StorageMethods


class Tensor(
    Core,
    Attributes,
    ConversionMethods,
    CreationMethods,
    CudaMethods,
    ElementwiseMethods,
    ExchangeMethods,
    GradientMethods,
    IndexingMethods,
    LinalgMethods,
    NeuralNetworkMethods,
    QuantizedMethods,
    QuickMethods,
    RandomMethods,
    ReductionMethods,
    ShapingMethods,
    SignalMethods,
    SparseMethods,
    StandardMethods,
    StorageMethods,
):
    """An n-dimensional view of a storage. Ops on it act as if they ran at once.

    >>> x = rushlight.Tensor([[1, 2], [3, 4]])
    >>> x[0] *= 10
    >>> x.sum(1)
    tensor([30.,  7.])
    """

    __module__ = "rushlight"
    if not TYPE_CHECKING:  # The compiled base has its own, which would come first.
        __new__ = CreationMethods.__new__
    __hash__ = object.__hash__
    __torch_function__ = classmethod(keep_class)


adopt_methods(Tensor, CreationMethods, StandardMethods)
give_own_methods(Tensor, Tensor.__bases__[1:])
offer_earlier_homes(Tensor)
register(Tensor)
plain_classes.add(Tensor)
