from opinfo.accuracy import is_only_half_rounding

NAMES = """
masked.sum masked.prod masked.cumsum masked.cumprod masked.amax masked.argmax masked.amin
masked.argmin masked.mean masked.median masked.norm masked.var masked.std masked.logsumexp
masked.softmax masked.log_softmax masked.softmin masked.normalize masked.logaddexp
"""

EXCEPTIONS = [
    ("masked.log_softmax", "PyTorch rounds steps on the way to half types", is_only_half_rounding),
    (
        "masked.prod",
        "the product of a 0-d tensor is a copy, where PyTorch's is the tensor itself",
        lambda case, text: "aliasing" in text and not case.sample.input.ndim,
    ),
]
