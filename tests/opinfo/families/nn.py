from unittest import mock

import torch

import rushlight
from opinfo.accuracy import agrees_now, is_only_half_rounding, is_only_rounding
from support import TOLERANCES, convert, to_torch

_FUNCTIONS = """
adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d
adaptive_max_pool3d avg_pool1d avg_pool2d avg_pool3d max_pool1d max_pool2d max_pool3d conv1d conv2d
conv3d conv_transpose1d conv_transpose2d conv_transpose3d batch_norm group_norm instance_norm
layer_norm rms_norm normalize cosine_similarity pairwise_distance dropout elu selu gelu glu
hardsigmoid hardswish hardtanh leaky_relu logsigmoid mish relu relu6 silu softplus embedding linear
one_hot grid_sample interpolate pad pixel_shuffle pixel_unshuffle unfold
scaled_dot_product_attention binary_cross_entropy binary_cross_entropy_with_logits cross_entropy
celu prelu softmin threshold hardshrink softshrink tanhshrink softsign local_response_norm pdist
kl_div huber_loss l1_loss mse_loss nll_loss smooth_l1_loss
"""
NAMES = " ".join(f"nn.functional.{name}" for name in _FUNCTIONS.split())


def _is_integer(case, text):
    return case.dtype is torch.int64 and "use a floating-point type" in text


def _drops(case, text):
    return "not close" in text and case.sample.kwargs.get("dropout_p")


def _check_dropout(sample, ours, theirs):
    """The streams differ, so check that each element is either dropped or rightly scaled."""
    p = sample.kwargs.get("p", 0.5)
    if not sample.kwargs.get("training", True) or p in (0, 1):
        torch.testing.assert_close(ours, theirs)
    else:
        torch.testing.assert_close(ours, sample.input / (1 - p) * (ours != 0))


CHECKS = {"nn.functional.dropout": _check_dropout}


def _agrees_with_turned_filters(case, text):
    """Compare with PyTorch's plain convolution for the same sums, which it adds in our order."""
    input, (weight, bias) = case.sample.input, case.sample.args
    if "not close" not in text or case.sample.kwargs or input.dtype is not torch.float32:
        return False
    margins = [size - 1 for size in weight.shape[2:]]
    theirs = torch.conv3d(input, weight.flip(2, 3, 4).transpose(0, 1), bias, padding=margins)
    given = case.sample.noncontiguous() if case.form == "strided" else case.sample
    ours = rushlight.conv_transpose3d(*convert([given.input, *given.args], {}))
    return torch.allclose(to_torch(ours), theirs, *TOLERANCES[torch.float32])


_ROUNDED_EARLY = """
adaptive_avg_pool3d batch_norm binary_cross_entropy_with_logits cosine_similarity grid_sample
instance_norm interpolate kl_div linear local_response_norm mse_loss nll_loss
scaled_dot_product_attention
"""
_LONG_SUMS = "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d"

EXCEPTIONS = [
    (f"nn.functional.{name}", reason, applies)
    for names, reason, applies in [
        ("scaled_dot_product_attention", "the random streams differ", _drops),
        ("local_response_norm", "PyTorch takes integers, but truncates their mean", _is_integer),
        (_ROUNDED_EARLY, "PyTorch rounds steps on the way to half types", is_only_half_rounding),
        (_LONG_SUMS, "terms that cancel are summed in another order or type", is_only_rounding),
        ("conv_transpose3d", "PyTorch's conv3d gives our sums", _agrees_with_turned_filters),
    ]
    for name in names.split()
]


def _is_random(case, text):
    given = case.sample.kwargs
    is_dropout = case.info.name.endswith("dropout") and given.get("training", True)
    p = given.get("p", 0.5) if is_dropout else given.get("dropout_p", 0)
    return 0 < p < 1 and ("close" in text or "only rounded" in text)


def _standardized(input, dims, weight, bias, eps):
    centred = input - input.mean(dims, True)
    result = centred / (centred.square().mean(dims, True) + eps).sqrt()
    return result * (1 if weight is None else weight) + (0 if bias is None else bias)


def by_channels(batch):
    def normalize(input, weight, bias, mean, variance, training, momentum, eps, cudnn):
        assert training
        shape = -1, *[1] * (input.ndim - 2)
        parameters = (None if each is None else each.view(shape) for each in (weight, bias))
        return _standardized(input, (*batch, *range(2, input.ndim)), *parameters, eps)

    return normalize


def layer_norm_formula(input, shape, weight, bias, eps, cudnn):
    return _standardized(input, tuple(range(-len(shape), 0)), weight, bias, eps)


def _agrees_with_the_formula(case, text):
    formulas = {"batch_norm": by_channels([0]), "instance_norm": by_channels([])}
    with mock.patch.multiple(torch, layer_norm=layer_norm_formula, **formulas):
        return case.form == "third" and agrees_now(case)


GRADIENT_EXCEPTIONS = [
    (f"nn.functional.{name}", reason, applies)
    for names, reason, applies in [
        ("dropout scaled_dot_product_attention", "the random streams differ", _is_random),
        (
            "batch_norm instance_norm layer_norm",
            "PyTorch's third derivative differs from that of its own formula, which ours equals",
            _agrees_with_the_formula,
        ),
        (
            "batch_norm",
            "PyTorch updates running statistics whose elements share memory",
            lambda case, text: case.form == "expanded" and "share one memory location" in text,
        ),
        (
            "scaled_dot_product_attention",
            "the query and key are saved, where PyTorch's unfused form saves scaled copies",
            lambda case, text: "only we refuse a change to tensor 0" in text,
        ),
    ]
    for name in names.split()
]
TRANSFORM_EXCEPTIONS = [each for each in GRADIENT_EXCEPTIONS if each[2] is _is_random]
GRADIENT_UNCOMPARED = [
    (
        None,
        "PyTorch's third derivative of a transposed convolution refuses its output_padding",
        lambda case, text: "output_padding is not supported for non-transposed" in text,
    ),
    (
        "nn.functional.silu",
        "PyTorch has no derivative of this order, and Rushlight has",
        lambda case, text: "outputs with complex dtype" in text,
    ),
    (
        "nn.functional.nll_loss",
        "PyTorch's derivative needs contiguous tensors",
        lambda case, text: "grad_input must be contiguous" in text,
    ),
]
