"""Rewriting a layer's weights for inference, so that it gives the same results sooner."""

from __future__ import annotations

import copy
from typing import Any

from ..._autograd.modes import no_grad
from ..._tensor import Tensor
from ..convolutions import Conv2d, Conv3d, ConvTranspose2d, ConvTranspose3d
from ..module import Module
from ..parameter import Parameter
from .parametrizing import Layer


@no_grad()
def fuse_conv_bn_weights(
    conv_w: Tensor,
    conv_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float,
    bn_w: Tensor | None,
    bn_b: Tensor | None,
    transpose: bool = False,
) -> tuple[Parameter, Parameter]:
    """Return the weight and bias of one convolution that does another and then a batch norm.

    The norm has a running mean and variance, an `eps`, a weight and a bias.

    >>> weight, mean, variance = rushlight.ones(1, 1, 1), rushlight.ones(1), rushlight.ones(1) * 4
    >>> fused = rushlight.nn.utils.fuse_conv_bn_weights(weight, None, mean, variance, 0, None, None)
    >>> [each.item() for each in fused]
    [0.5, -0.5]
    """
    gain = (bn_rv + bn_eps).rsqrt() * (1 if bn_w is None else bn_w)
    bias = (-bn_rm if conv_b is None else conv_b - bn_rm) * gain + (0 if bn_b is None else bn_b)
    weight = conv_w * gain.view(-1, *[1] * (conv_w.ndim - 1 - transpose))
    like = conv_w if conv_b is None else conv_b
    return (
        Parameter(weight.to(conv_w.dtype), conv_w.requires_grad),
        Parameter(bias.to(like.dtype), conv_b is not None and conv_b.requires_grad),
    )


def fuse_linear_bn_weights(
    linear_w: Tensor,
    linear_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float,
    bn_w: Tensor,
    bn_b: Tensor,
) -> tuple[Parameter, Parameter]:
    """Do `fuse_conv_bn_weights` for a linear layer.

    >>> one, weight = rushlight.ones(1), rushlight.ones(1, 1)
    >>> fused = rushlight.nn.utils.fuse_linear_bn_weights(weight, one, one, one * 4, 0, one, one)
    >>> [each.item() for each in fused]
    [0.5, 1.0]
    """
    return fuse_conv_bn_weights(linear_w, linear_b, bn_rm, bn_rv, bn_eps, bn_w, bn_b)


def fuse_conv_bn_eval(conv: Layer, bn: Module, transpose: bool = False) -> Layer:
    """Return a copy of a convolution that applies a batch norm too. Both must be in `eval`.

    >>> conv, norm = rushlight.nn.Conv1d(1, 2, 1).eval(), rushlight.nn.BatchNorm1d(2).eval()
    >>> rushlight.nn.utils.fuse_conv_bn_eval(conv, norm)
    Conv1d(1, 2, kernel_size=(1,), stride=(1,))
    """
    if conv.training or bn.training:
        raise AssertionError("a layer and a batch norm can be fused only in eval()")
    if bn.running_mean is None or bn.running_var is None:
        raise AssertionError("a batch norm can be fused only if it has running statistics")
    fused, norm = copy.deepcopy(conv), (bn.running_mean, bn.running_var, bn.eps, bn.weight, bn.bias)
    fused.weight, fused.bias = fuse_conv_bn_weights(fused.weight, fused.bias, *norm, transpose)
    return fused


def fuse_linear_bn_eval(linear: Layer, bn: Module) -> Layer:
    """Do `fuse_conv_bn_eval` for a linear layer.

    >>> linear, norm = rushlight.nn.Linear(1, 2, False).eval(), rushlight.nn.BatchNorm1d(2).eval()
    >>> rushlight.nn.utils.fuse_linear_bn_eval(linear, norm)
    Linear(in_features=1, out_features=2, bias=True)
    """
    if bn.num_features not in (1, linear.out_features):
        raise AssertionError(
            f"the batch norm has {bn.num_features} features, but the layer {linear.out_features}"
        )
    return fuse_conv_bn_eval(linear, bn)


def _convert_weights(module: Module, kinds: tuple[type, ...], memory_format: Any) -> None:
    for each in module.modules():
        if isinstance(each, kinds):
            each.weight.data = each.weight.detach().clone(memory_format=memory_format)


def convert_conv2d_weight_memory_format(module: Layer, memory_format: Any) -> Layer:
    """Lay out the weights of just the 2-d convolutions in another order.

    >>> convert = rushlight.nn.utils.convert_conv2d_weight_memory_format
    >>> convert(rushlight.nn.Conv2d(2, 1, 3), rushlight.channels_last).weight.stride()
    (18, 1, 6, 2)
    """
    _convert_weights(module, (Conv2d, ConvTranspose2d), memory_format)
    return module


def convert_conv3d_weight_memory_format(module: Layer, memory_format: Any) -> Layer:
    """Lay out the weights of just the 3-d convolutions in another order.

    >>> convert = rushlight.nn.utils.convert_conv3d_weight_memory_format
    >>> convert(rushlight.nn.Conv3d(2, 1, 2), rushlight.channels_last_3d).weight.stride()
    (16, 1, 8, 4, 2)
    """
    _convert_weights(module, (Conv3d, ConvTranspose3d), memory_format)
    return module
