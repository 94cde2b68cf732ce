from unittest import mock

import torch

from opinfo.accuracy import agrees_in_float64, agrees_now, is_only_half_rounding

_FUNCTIONS = """
alpha_dropout bilinear channel_shuffle cosine_embedding_loss ctc_loss embedding_bag
feature_alpha_dropout fractional_max_pool2d fractional_max_pool3d gaussian_nll_loss
hinge_embedding_loss linear_cross_entropy margin_ranking_loss max_unpool1d max_unpool2d max_unpool3d
multi_head_attention_forward multi_margin_loss multilabel_margin_loss multilabel_soft_margin_loss
poisson_nll_loss rrelu soft_margin_loss triplet_margin_loss triplet_margin_with_distance_loss
upsample_bilinear upsample_nearest
"""
NAMES = " ".join(f"nn.functional.{name}" for name in _FUNCTIONS.split())


def _without_dropout(sample):
    sample.args = (*sample.args[:9], 0.0, *sample.args[10:])


def _with_fixed_draws(count):
    def adapt(sample):
        batch, channels = (1, *sample.input.shape[:-count])[-2:]
        draws = torch.rand(batch, channels, count).to(sample.input.dtype)
        sample.kwargs = sample.kwargs | {"_random_samples": draws}

    return adapt


def _with_a_plain_distance(sample):
    if "distance_function" in sample.kwargs:
        sample.kwargs["distance_function"] = lambda a, b: ((a - b) * 1.0).abs().sum(-1)


ADAPTED = {
    "nn.functional.multi_head_attention_forward": _without_dropout,
    "nn.functional.fractional_max_pool2d": _with_fixed_draws(2),
    "nn.functional.fractional_max_pool3d": _with_fixed_draws(3),
    "nn.functional.triplet_margin_with_distance_loss": _with_a_plain_distance,
}


def _is_random(sample):
    return sample.kwargs.get("training") and sample.kwargs.get("p", 0.5) not in (0, 1)


def _check_alpha_dropout(sample, ours, theirs):
    """The streams differ, so each element must be what PyTorch gives either if kept or if not."""
    if not _is_random(sample):
        torch.testing.assert_close(ours, theirs)
        return
    draws = torch.nn.functional.alpha_dropout(torch.tensor([0.0, 1.0] * 50), 0.5, True).double()
    dropped, shift = draws.min(), draws[::2].max()
    kept = sample.input.double() * (draws.max() - shift) + shift
    nearer = kept.where((ours - kept).abs() < (ours - dropped).abs(), dropped)
    rounding = max(torch.finfo(ours.dtype).eps, 1e-6)
    torch.testing.assert_close(ours.double(), nearer, rtol=rounding, atol=rounding)


def _check_rrelu(sample, ours, theirs):
    if not _is_random(sample):
        torch.testing.assert_close(ours, theirs)
        return
    ends = (
        torch.nn.functional.leaky_relu(sample.input, sample.kwargs[n]) for n in ("upper", "lower")
    )
    assert ours.clamp(*ends).equal(ours)


CHECKS = {
    "nn.functional.alpha_dropout": _check_alpha_dropout,
    "nn.functional.feature_alpha_dropout": _check_alpha_dropout,
    "nn.functional.rrelu": _check_rrelu,
}

_ROUNDED_EARLY = """
bilinear cosine_embedding_loss gaussian_nll_loss hinge_embedding_loss margin_ranking_loss
multilabel_soft_margin_loss poisson_nll_loss soft_margin_loss triplet_margin_loss
triplet_margin_with_distance_loss
"""
EXCEPTIONS = [
    (
        f"nn.functional.{name}",
        "PyTorch rounds steps on the way to half types",
        is_only_half_rounding,
    )
    for name in _ROUNDED_EARLY.split()
] + [
    (f"nn.functional.{name}", "its steps are rounded otherwise", agrees_in_float64)
    for name in ("embedding_bag", "linear_cross_entropy", "multi_head_attention_forward")
]


def _agrees_unchunked(case, text):
    is_chunked = case.sample.kwargs.get("options") is not None
    with mock.patch.dict(case.sample.kwargs, options=None):
        return is_chunked and "only rounded" not in text and agrees_now(case)


_CHUNKED = (
    "nn.functional.linear_cross_entropy",
    "PyTorch's chunked form finds its gradient in the forward pass; its plain form agrees",
    _agrees_unchunked,
)
GRADIENT_EXCEPTIONS = [
    (
        name,
        "the random streams differ",
        lambda case, text: ("close" in text or "only rounded" in text) and _is_random(case.sample),
    )
    for name in CHECKS
] + [_CHUNKED]
TRANSFORM_EXCEPTIONS = GRADIENT_EXCEPTIONS
GRADIENT_UNCOMPARED = [
    (
        f"nn.functional.max_unpool{count}d",
        "PyTorch's derivative needs contiguous tensors",
        lambda case, text: case.form == "strided" and "view size is not compatible" in text,
    )
    for count in (2, 3)
] + [_CHUNKED]
