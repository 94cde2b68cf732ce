"""Counts the public ops of OpInfo that the families drive. `pytest -s` prints the count."""

import functools

import torch

from opinfo import driver

_SPARSE = "the driver takes only dense tensors, so tests/sparse_tensors has it"
# What no family drives, and why.
LACKING = {
    "chalf": "there are no tensors of complex32",
    "sparse.mm": _SPARSE,
    "sparse.sampled_addmm": _SPARSE,
    "to_sparse": _SPARSE,
}


def is_public(name):
    """Leave out private names, and what only `torch.ops` or a test's own lambda can reach."""
    found = functools.reduce(lambda at, part: getattr(at, part, None), name.split("."), torch)
    is_private = name.startswith("torch.") or (name.startswith("_") and not name.endswith("__"))
    return not is_private and (found is not None or hasattr(torch.Tensor, name))


def test_nearly_all_public_ops_are_driven():
    public = {name for name in driver.database() if is_public(name) or name in driver.ALL_NAMES}
    lacking = public - set(driver.ALL_NAMES)
    print(f"{len(public) - len(lacking)} of {len(public)} public ops; lacking: {sorted(lacking)}")
    assert lacking == LACKING.keys()
    assert len(lacking) <= 0.02 * len(public)
