from opinfo.accuracy import is_only_half_rounding

NAMES = """
masked.sum masked.prod masked.cumsum masked.cumprod masked.amax masked.argmax masked.amin
masked.argmin masked.mean masked.median masked.norm masked.var masked.std masked.logsumexp
masked.softmax masked.log_softmax masked.softmin masked.normalize masked.logaddexp
"""
IN_SUITE = "masked.mean"

EXCEPTIONS = [
    *[
        (name, "PyTorch rounds steps on the way to half types", is_only_half_rounding)
        for name in ("masked.log_softmax", "masked.logsumexp")
    ],
    (
        "masked.prod",
        "the product of a 0-d tensor is a copy, where PyTorch's is the tensor itself",
        lambda case, text: "aliasing" in text and not case.sample.input.ndim,
    ),
]

GRADIENT_EXCEPTIONS = [
    (
        "masked.prod",
        "the second derivative of a product of one factor is None, not 0",
        lambda case, text: case.form == "second" and "None, not 0" in text,
    ),
    (
        "masked.median",
        "PyTorch leaves open which of several equal elements it names",
        lambda case, text: case.form == "expanded" and "not close" in text,
    ),
    (
        "masked.logaddexp",
        "beside minus infinity, a higher derivative is 0 where PyTorch's is NaN",
        lambda case, text: "only where PyTorch's is not finite" in text,
    ),
]
