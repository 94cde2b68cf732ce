"""The streams differ from PyTorch's, so values are checked against each distribution's support."""

import torch

NAMES = """
randn randn_like rand_like randint randint_like normal bernoulli multinomial uniform cauchy
exponential geometric log_normal
"""


def finite(sample, ours, theirs):
    assert ours.isfinite().all()


def not_nan(sample, ours, theirs):
    assert not ours.isnan().any()


def not_negative(sample, ours, theirs):
    assert (ours >= 0).all()


def check_range(ours, low, high, *, whole=False):
    values = (torch.view_as_real(ours) if ours.is_complex() else ours).double()
    assert ((low <= values) & (values < high)).all()
    assert not whole or values.equal(values.floor())


def randint(sample, ours, theirs):
    bounds = [0, *(each for each in (sample.input, *sample.args) if isinstance(each, int))]
    check_range(ours, *bounds[-2:], whole=True)


def bernoulli(sample, ours, theirs):
    check_range(ours, 0, 2, whole=True)
    is_certain = (sample.input == 0) | (sample.input == 1)
    assert ours[is_certain].equal(theirs[is_certain])


def multinomial(sample, ours, theirs):
    check_range(ours, 0, sample.input.shape[-1])
    if not sample.kwargs.get("replacement"):
        assert (ours.sort().values.diff() > 0).all()


CHECKS = {
    "randn": finite,
    "randn_like": finite,
    "normal": finite,
    "rand_like": lambda sample, ours, theirs: check_range(ours, 0, 1),
    "uniform": lambda sample, ours, theirs: check_range(ours, *sample.args),
    "randint": randint,
    "randint_like": randint,
    "bernoulli": bernoulli,
    "multinomial": multinomial,
    "cauchy": not_nan,
    "exponential": not_negative,
    "log_normal": not_negative,
    "geometric": lambda sample, ours, theirs: check_range(ours, 1, torch.inf, whole=True),
}

EXCEPTIONS = [
    (
        "multinomial",
        "`out` may have any type that int64 can be cast to",
        lambda case, text: "expects Long tensor out" in text,
    ),
    (
        "multinomial",
        "there may be over 2^24 categories; the sample is uninitialised, so it is often refused",
        lambda case, text: "number of categories cannot exceed" in text,
    ),
]

UNCOMPARED = [
    (
        "normal",
        "PyTorch does not resize `out` for these operands",
        lambda case, text: case.form == "resized out" and "must match the size" in text,
    ),
]
