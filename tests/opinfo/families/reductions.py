import math
import re

import torch

from opinfo.accuracy import RESIZED_OUT, is_only_half_rounding, is_only_strides_of_out

NAMES = """
sum sum_to_size nansum mean nanmean prod count_nonzero trace var std var_mean std_mean cov corrcoef
max min amax amin aminmax argmax argmin any all logsumexp softmax log_softmax norm dist renorm
diff gradient trapezoid trapz cumulative_trapezoid cumsum cumprod cummax cummin logcumsumexp
sort argsort msort topk kthvalue median nanmedian mode quantile nanquantile
unique unique_consecutive bincount histc histogram
"""

EXCEPTIONS = [
    (
        "gradient",
        "PyTorch rounds half types after every step",
        is_only_half_rounding,
    ),
    (
        "log_softmax",
        "along the last dimension, PyTorch rounds the sum to the half type before its logarithm",
        is_only_half_rounding,
    ),
    *[
        (name, "no tensor has over 64 dimensions", lambda case, text: "limit of 64" in text)
        for name in ("amax", "amin", "aminmax")
    ],
    *[(name, RESIZED_OUT, is_only_strides_of_out) for name in ("quantile", "nanquantile")],
    (
        "aminmax",
        "`out` may have any type that the result can be cast to",
        lambda case, text: "Expected out tensor to have dtype" in text,
    ),
    (
        "kthvalue",
        "`out` may overlap the input, which is read first",
        lambda case, text: "a single memory location" in text,
    ),
]

UNCOMPARED = [
    ("gradient", "there is no meta device", lambda case, text: "has no data" in text),
]


def any_of_equals(dim_position):
    """PyTorch leaves open which of several equal elements is named, so accept each of them."""

    def check(sample, ours, theirs):
        values, indices = ours
        torch.testing.assert_close(values, theirs.values, rtol=0, atol=0, equal_nan=True)
        given = sample.args[dim_position : dim_position + 1]
        dim = given[0] if given else sample.kwargs.get("dim", -1)
        if indices.dim() < sample.input.dim():
            values, indices = values.unsqueeze(dim), indices.unsqueeze(dim)
        named = sample.input.gather(dim, indices)
        torch.testing.assert_close(named, values, rtol=0, atol=0, equal_nan=True)
        if indices.dim():
            assert indices.sort(dim).values.diff(dim=dim).all(), "a position is named twice"

    return check


def sort_order(sample, ours, theirs):
    """Rushlight's order is always the stable one, where PyTorch's is only on request."""
    options = dict(zip(("dim", "descending"), sample.args, strict=False)) | sample.kwargs
    stable = sample.input.sort(**options | {"stable": True})
    expected = stable.indices if isinstance(theirs, torch.Tensor) else list(stable)
    torch.testing.assert_close(ours, expected, rtol=0, atol=0, equal_nan=True)


def on_any_branch(sample, ours, theirs):
    """A complex logarithm is known only up to whole turns, which follow the order of the terms."""
    if theirs.is_complex():
        ours = ours - 1j * math.tau * ((ours - theirs).imag / math.tau).round()
    torch.testing.assert_close(ours, theirs, equal_nan=True)


CHECKS = {
    "sort": sort_order,
    "argsort": sort_order,
    "logcumsumexp": on_any_branch,
    "topk": any_of_equals(1),
    "kthvalue": any_of_equals(1),
    "mode": any_of_equals(0),
}


def _largest_difference(text):
    found = re.search(r"[Aa]bsolute difference: (\S+)", text)
    return float(found[1]) if found else math.inf


def _chooses_among_equals(case, text):
    """Each library's gradient goes to the element that it named."""
    given = case.sample.input.detach()
    has_ties = case.form == "expanded" or given.unique().numel() < given.numel()
    return "not close" in text and has_ties


GRADIENT_EXCEPTIONS = [
    (name, "PyTorch leaves open which of several equal elements it names", _chooses_among_equals)
    for name in ("sort", "msort", "topk", "kthvalue", "mode", "median", "nanmedian")
]
GRADIENT_EXCEPTIONS += [
    (name, reason, lambda case, text, mode=mode: case.form in mode and "is not finite" in text)
    for name, mode, reason in [
        ("logcumsumexp", ["third"], "PyTorch takes the logarithm of a zero, and gives NaN"),
        ("nanmean", ["expanded"], "in a slice that is all NaN, the gradient is 0 and not NaN"),
        ("cov", ["second", "third"], "with no degrees of freedom, infinities and NaN differ"),
    ]
]
GRADIENT_EXCEPTIONS += [
    (
        "cov",
        "the weights are float32, and higher derivatives magnify their rounding",
        lambda case, text: (
            case.form in ("second", "third")
            and getattr(case.sample.kwargs.get("aweights"), "dtype", None) is torch.float32
            and _largest_difference(text) < 1e-3
        ),
    ),
    (
        "norm",
        "the matrix has equal rows, so there is no derivative, and rounding decides the result",
        lambda case, text: case.form == "expanded" and case.info.variant_test_name == "nuc",
    ),
    (
        "prod",
        "a product of at most one factor has None for its second derivative",
        lambda case, text: "None, not 0" in text and case.sample.input.numel() < 2,
    ),
    *[
        (
            name,
            "by rounding, PyTorch finds a deviation among equal elements, and gives it a gradient",
            lambda case, text: case.form == "expanded" and "relative difference: 1.0 " in text,
        )
        for name in ("std", "std_mean")
    ],
]

TRANSFORM_EXCEPTIONS = [
    (
        "logcumsumexp",
        "PyTorch's forward mode loses digits or overflows, and its third reverse pass gives NaN",
        lambda case, text: (
            case.form in ("forward of reverse", "reverse of forward")
            and ("is not finite" in text or _largest_difference(text) < 1e-5)
        ),
    ),
]
