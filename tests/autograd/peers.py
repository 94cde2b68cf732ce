"""Runs one test body on PyTorch, and then on Rushlight with its ops both cold and replayed."""

import inspect
import warnings

import numpy as np
import pytest
import torch

import rushlight
from support import changed, same

CHANGED = "modified by an inplace operation"
SECOND_PASS = "backward through the graph a second time"
LEAF = "leaf Variable that requires grad is being used in an in-place operation"


def on_both(body):
    """The body takes a library. Its assertions must hold for each, and its results must agree."""

    def test(**given):
        with warnings.catch_warnings(action="ignore"):
            expected = body(torch, **given)
            for warm_up in (True, False):
                with changed(warm_up=warm_up):
                    for _ in range(1 if warm_up else 3):
                        agree(body(rushlight, **given), expected)

    test.__signature__ = inspect.Signature([*inspect.signature(body).parameters.values()][1:])
    test.__name__, test.__doc__ = body.__name__, body.__doc__
    return test


def agree(ours, theirs):
    if isinstance(theirs, tuple | list):
        assert len(ours) == len(theirs), f"{ours} is not {theirs}"
        for own, expected in zip(ours, theirs, strict=True):
            agree(own, expected)
    elif isinstance(theirs, torch.Tensor):
        same(ours.detach(), theirs.detach())
        assert ours.requires_grad == theirs.requires_grad
    else:
        assert type(ours) is type(theirs) and ours == theirs, f"{ours} is not {theirs}"


def data(lib, *shape, seed=0, is_complex=False):
    parts = np.random.default_rng([seed, *shape]).uniform(-1, 1, (2, *shape))
    return lib.tensor(parts[0] + 1j * parts[1] if is_complex else parts[0])


def leaf(lib, *shape, **options):
    return data(lib, *shape, **options).requires_grad_()


def refused(words, kind=RuntimeError):
    return pytest.raises(kind, match=words)


def function(lib, **methods):
    """Return the `apply` of a new `Function` with these static methods."""
    members = {name: staticmethod(each) for name, each in methods.items()}
    return type("Own", (lib.autograd.Function,), members).apply


def probe(lib, tensor, on_backward):
    """Return a copy whose backward pass calls a function. That may return another gradient."""

    def backward(ctx, grad):
        found = on_backward(grad)
        return found if isinstance(found, lib.Tensor) else grad

    return function(lib, forward=lambda ctx, x: x.clone(), backward=backward)(tensor)


class Exp(rushlight.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(result := x.exp())
        return result

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0]
