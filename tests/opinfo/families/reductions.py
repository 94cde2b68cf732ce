import torch

NAMES = """
sum nansum mean nanmean prod count_nonzero trace var std var_mean std_mean cov corrcoef
max min amax amin aminmax argmax argmin any all logsumexp softmax log_softmax norm dist renorm
diff trapezoid trapz cumulative_trapezoid cumsum cumprod cummax cummin logcumsumexp
sort argsort msort topk kthvalue median nanmedian mode quantile nanquantile
unique unique_consecutive bincount histc histogram
"""

EXCEPTIONS = [
    (
        "log_softmax",
        "along the last dimension, PyTorch rounds the sum to the half type before its logarithm",
        lambda case, text: case.dtype in (torch.float16, torch.bfloat16) and "not close" in text,
    ),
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


CHECKS = {"topk": any_of_equals(1), "kthvalue": any_of_equals(1), "mode": any_of_equals(0)}
