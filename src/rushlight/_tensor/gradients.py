"""The methods and properties that have to do with gradients."""

from .._autograd import tensors
from .._lazy.base import Methods
from .._ops.traits import detaching


class GradientMethods(Methods):
    __slots__ = ()

    data = property(tensors.data, tensors.set_data)
    grad = _grad = property(tensors.grad, tensors.set_grad, tensors.set_grad)
    grad_fn = property(tensors.grad_fn)
    is_leaf = property(tensors.is_leaf)
    output_nr = property(tensors.output_nr)
    requires_grad = property(tensors.requires_grad, tensors.set_requires_grad)
    retains_grad = property(tensors.retains_grad)
    _version = property(tensors.version)
    _cdata = property(lambda self: id(self))  # Programs compare these to test for identity.

    _is_view = tensors.is_view
    backward = tensors.backward
    detach = detaching.detach
    detach_ = tensors.detach_
    is_inference = tensors.is_inference
    register_hook = tensors.register_hook
    register_post_accumulate_grad_hook = tensors.register_post_accumulate_grad_hook
    requires_grad_ = tensors.requires_grad_
    retain_grad = tensors.retain_grad
