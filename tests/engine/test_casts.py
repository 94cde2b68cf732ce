"""Casts are defined for every input, and NumPy's small path gives the kernel's bits."""

import itertools

import numpy as np
import pytest
import torch

from engine.test_targets import RUNNABLE, generating_for
from support import changed, from_torch, our_dtype, same, to_torch

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [getattr(torch, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = [*FLOATS, *INTEGERS, torch.bool]


def awkward(dtype):
    if dtype is torch.bool:
        return torch.tensor([True, False] * 9)
    noise = np.random.default_rng(0).integers(0, 256, 400 * dtype.itemsize, np.uint8)
    edges = [
        s * 2.0**n + d
        for n in (0, 7, 8, 16, 24, 31, 32, 63, 64)
        for s in (1, -1)
        for d in (-1, -0.5, 0, 1)
    ]
    edges += [np.inf, -np.inf, np.nan, -0.0, 65519.9, 65520, 2.0**-25, 1e-7]
    return torch.cat(
        [torch.from_numpy(noise).view(dtype), torch.tensor(edges, dtype=torch.float64).to(dtype)]
    )


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(TYPES, 2)), ids=str)
def test_every_pair(source, target):
    values = awkward(source)
    small = from_torch(values).to(our_dtype(target))
    with changed(small=0):
        same(from_torch(values).to(our_dtype(target)), to_torch(small), exact=True)
    fits = torch.ones(len(values), dtype=torch.bool)
    if source in FLOATS and target in INTEGERS:
        limits = torch.iinfo(target)
        fits = (values.double() > limits.min - 1.0) & (values.double() < limits.max + 1.0)
    chosen = fits.nonzero()[:, 0]
    same(
        small[from_torch(chosen)],
        values.to(target).view(torch.uint8).view(len(values), -1)[chosen].view(target)[:, 0],
        exact=True,
    )


@pytest.mark.parametrize("machine", RUNNABLE, ids=lambda machine: machine.cpu)
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=str)
def test_every_half_value_and_every_tie(machine, half):
    every = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(half)
    middles = (every[1:].float() + every[:-1].float()) / 2
    near = torch.cat([middles, middles.nextafter(middles * 2), middles.nextafter(middles * 0)])
    with generating_for(machine):
        same(from_torch(every).float(), every.float(), exact=True)
        same(from_torch(near).to(our_dtype(half)), near.to(half), exact=True)
