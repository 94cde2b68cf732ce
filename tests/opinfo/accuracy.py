"""Tells a harmless difference from a wrong value. For rounding, PyTorch's float64 result does."""

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import rushlight
from support import from_torch, to_torch


def _doubled(tensor):
    is_inexact = tensor.is_floating_point() or tensor.is_complex()
    wide = torch.promote_types(tensor.dtype, torch.float64) if is_inexact else tensor.dtype
    return tensor.to(wide, copy=True)


def _results(library, case, prepare):
    sample = case.sample.noncontiguous() if case.form == "strided" else case.sample
    given = (sample.input, *sample.args), sample.kwargs
    args, kwargs = tree_map_only(torch.Tensor, prepare, given)
    return tree_leaves(case.function(library, "function")(*args, **kwargs))


def is_only_rounding(case, text):
    """Say whether we are as near the exact answer as PyTorch, or within rounding of it."""
    is_inexact = case.dtype.is_floating_point or case.dtype.is_complex
    return is_inexact and _is_as_near(case, text, _doubled)


def is_only_rounding_of_integers(case, text):
    """Do `is_only_rounding` for an op that takes integers as floats."""
    is_inexact = case.dtype.is_floating_point or case.dtype.is_complex
    return not is_inexact and _is_as_near(case, text, torch.Tensor.double)


def _is_as_near(case, text, doubled):
    if "not close" not in text:
        return False
    for exact, ours, theirs in zip(
        _results(torch, case, doubled),
        map(to_torch, _results(rushlight, case, from_torch)),
        _results(torch, case, torch.clone),
        strict=True,
    ):
        in_range = exact.to(ours.dtype).isfinite()
        if not exact.numel():
            continue
        our_error, their_error = ((each - exact)[in_range].abs().max() for each in (ours, theirs))
        rounding = 2 * torch.finfo(ours.dtype).eps * exact[in_range].abs().max()
        if case.info.name == "linalg.cond":  # A condition number magnifies its own rounding.
            rounding *= exact.max()
        if not our_error <= max(their_error.nan_to_num(torch.inf), rounding):
            return False
    return True


def is_only_half_rounding(case, text):
    return case.dtype in (torch.float16, torch.bfloat16) and is_only_rounding(case, text)


def agrees_in_float64(case, text):
    """For an op of several steps, each of which both libraries round, in their own orders."""
    if "not close" not in text or case.dtype is torch.float64:
        return False
    ours = _results(rushlight, case, lambda each: from_torch(_doubled(each)))
    pairs = zip(ours, _results(torch, case, _doubled), strict=True)
    return all(b is None or torch.allclose(to_torch(a), b, 1e-9, 1e-9, True) for a, b in pairs)


def agrees_now(case):
    """Compare a case's derivatives again, after giving PyTorch another way to the same function."""
    from opinfo import modes, transforms

    try:
        (modes.MODES | transforms.MODES)[case.form].check(case)
    except AssertionError as error:
        return "only rounded otherwise" in str(error)
    return True


RESIZED_OUT = "a resized `out` has the strides that the result has without `out`"


def is_only_strides_of_out(case, text):
    """Strides are compared last, so the values have agreed."""
    return case.form == "resized out" and "strides:" in text
