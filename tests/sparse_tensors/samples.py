"""Small sparse operands, made alike in either library, and their comparison."""

import numpy as np
import torch

from support import same

RANDOM = np.random.default_rng(0)


def holed(*shape):
    return RANDOM.uniform(-0.9, 0.9, shape) * (RANDOM.random(shape) < 0.5)


A, B, CUBE, WIDE = holed(4, 5), holed(4, 5), holed(3, 4, 5), RANDOM.normal(size=(5, 3))
A[2] = 0
BATCH = np.stack([A, A[::-1] * 2])  # Each matrix of a compressed batch has as many entries.
TWICE = [[3, 0, 3, 1, 0], [4, 1, 4, 0, 2]], [0.1, 0.2, 0.3, -0.4, 0.5]


def operands(lib):
    """Return a function for each name, which makes a new leaf."""
    make = lib.tensor
    return {
        "x": lambda: make(A),
        "y": lambda: make(B + 1),
        "w": lambda: make(WIDE),
        "cube": lambda: make(CUBE),
        "vals": lambda: make(TWICE[1], dtype=lib.float64),
        "s": lambda: make(A).to_sparse(),
        "s2": lambda: make(B).to_sparse(),
        "u": lambda: lib.sparse_coo_tensor(*TWICE, (4, 5), dtype=lib.float64),
        "r": lambda: make(A).to_sparse_csr(),
        "r2": lambda: make(B).to_sparse_csr(),
        "c": lambda: make(A).to_sparse_csc(),
        "s3": lambda: make(CUBE).to_sparse(),
        "h": lambda: make(CUBE).to_sparse(2),
        "rb": lambda: make(BATCH).to_sparse_csr(),
        "e": lambda: lib.zeros(4, 5, dtype=lib.float64).to_sparse(),
    }


class Scope(dict):
    """Makes the operands that a statement names."""

    def __init__(self, lib, requires_grad=False):
        super().__init__(lib=lib, sparse=lib.sparse, where=TWICE[0], F=lib.nn.functional)
        self.makers, self.requires_grad, self.made = operands(lib), requires_grad, []

    def __missing__(self, name):
        self[name] = self.makers[name]().requires_grad_(self.requires_grad)
        self.made.append(self[name])
        return self[name]


def parts(tensor):
    if tensor.is_sparse:
        tensor = tensor.coalesce()
        return tensor.indices(), tensor.values()
    if tensor.is_sparse_csr:
        return tensor.crow_indices(), tensor.col_indices(), tensor.values()
    return tensor.ccol_indices(), tensor.row_indices(), tensor.values()


def same_sparse(ours, theirs):
    """Assert one layout, and the same entries once those in one place are added up."""
    if not isinstance(theirs, torch.Tensor) or theirs.layout is torch.strided:
        return same(ours, theirs)
    assert (str(ours.layout), ours.shape) == (str(theirs.layout), theirs.shape)
    return same(parts(ours.detach()), parts(theirs.detach()))


def lines(text):
    return [each for line in text.strip().splitlines() for each in line.split("; ")]
