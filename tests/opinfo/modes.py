"""The ways in which `gradients.py` compares an op's derivatives with PyTorch's.

A mode takes a case. It returns what it compared, or None if the case is not one for it, and raises
if the libraries differ. To add one, write a function of `Trial`s, and list it in `MODES`.
"""

import functools
import re
from typing import NamedTuple

import torch

import rushlight
from opinfo import driver
from opinfo.driver import NoAnswerError
from opinfo.trials import Trial, as_torch, is_inexact, widened

VALUES, NO_GRADIENT, REFUSALS = "values", "the lack of a gradient", "refusals"
WIDE_VALUES = "values, against those of PyTorch in double precision"
DOUBLES = (torch.float64, torch.complex128)
ALL_TYPES = (*DOUBLES, torch.float32, torch.complex64, torch.float16, torch.bfloat16)

# Programs count on these to refuse a changed tensor wherever PyTorch does.
STRICT_NAMES = """
mul div.no_rounding_mode exp log tanh sigmoid sqrt rsqrt sin cos abs square reciprocal erf
maximum minimum where softmax log_softmax nn.functional.relu nn.functional.gelu nn.functional.silu
mm bmm
"""


def _is_underived(error):
    return "derivative" in str(error) and "not implemented" in str(error)


def _is_close(ours, theirs, tolerance):
    return torch.isclose(ours, theirs, equal_nan=True, **tolerance).all()


def _is_only_rounding(ours, theirs, exact):
    """Where PyTorch overflows on the way to a half type, there is nothing to be as near as."""
    in_range = exact.to(ours.dtype).isfinite() & (ours.isfinite() | theirs.isfinite())
    if not in_range.any():
        return False
    our_error, their_error = ((each - exact)[in_range].abs().max() for each in (ours, theirs))
    rounding = 2 * torch.finfo(ours.dtype).eps * exact[in_range].abs().max()
    return our_error <= max(2 * their_error.nan_to_num(torch.inf), rounding)


def compare_tensors(case, mine, reference, exact=None):
    """Compare lists of tensors and None. `exact` gives PyTorch's list in double precision.

    A kind of difference that may be listed is raised last, so that it hides no other.
    """
    compared, listed = NO_GRADIENT, None
    for number, (ours, theirs) in enumerate(zip(mine, reference, strict=True)):
        ours, theirs = as_torch(ours), as_torch(theirs)
        if theirs is None:
            assert ours is None or not ours.any(), f"derivative {number} should be None"
            continue
        tolerance = driver.tolerance(case.info, case.dtype, theirs.dtype)
        if ours is None:
            is_zero = _is_close(theirs, torch.zeros_like(theirs), tolerance)
            assert is_zero, f"derivative {number} is None"
            listed = f"derivative {number} is None, not {'0' if theirs.numel() else 'empty'}"
            continue
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), (
            f"derivative {number} is {ours.dtype}{list(ours.shape)}"
        )
        compared = VALUES if compared == NO_GRADIENT else compared
        if _is_close(ours, theirs, tolerance):
            continue
        if exact is not None and theirs.dtype not in DOUBLES:
            wide = as_torch(exact()[number])
            if _is_close(ours, wide.to(ours.dtype), tolerance):
                compared = WIDE_VALUES
                continue
            if _is_only_rounding(ours, theirs, wide):
                listed = f"derivative {number} is only rounded otherwise"
                continue
        known = theirs.isfinite()
        if _is_close(ours[known], theirs[known], tolerance):
            listed = f"derivative {number} differs only where PyTorch's is not finite"
            continue
        torch.testing.assert_close(ours, theirs, equal_nan=True, **tolerance)
    assert listed is None, listed
    return compared


def compare(case, derive, arrange=None, active=None, form="function"):
    """Compare the lists that `derive(trial, outputs)` gives. PyTorch's op is never in place."""
    ours, theirs = (Trial(library, case, arrange, active) for library in (rushlight, torch))
    try:
        expected = theirs.call()
    except RuntimeError as error:
        try:
            ours.call()
        except RuntimeError:
            return REFUSALS
        raise NoAnswerError(f"PyTorch says: {error}") from None
    outputs = ours.call(form)
    flags = [[each.requires_grad for each in tensors] for tensors in (outputs, expected)]
    assert flags[0] == flags[1], f"requires_grad is {flags[0]}, not {flags[1]}"
    try:
        reference = derive(theirs, expected)
    except RuntimeError as error:
        try:
            derive(ours, outputs)
        except NotImplementedError:
            if _is_underived(error):
                return REFUSALS
        raise NoAnswerError(f"PyTorch's derivative fails: {error}") from None

    @functools.cache
    def exact():
        wide = Trial(torch, case, lambda t: widened(arrange(t) if arrange else t), active)
        return derive(wide, wide.call())

    return compare_tensors(case, derive(ours, outputs), reference, exact)


def _of_order(order):
    def derive(trial, outputs):
        for seed in range(1, order):
            leaves = list(trial.leaves)
            pairs = zip(leaves, trial.pull(outputs, seed, creates=True), strict=True)
            outputs = [leaf.new_zeros(leaf.shape) if grad is None else grad for leaf, grad in pairs]
        return trial.pull(outputs)

    return derive


_first = _of_order(1)


def alone(case):
    """Differentiate for each input, with none of the others requiring grad."""
    count = len(Trial(torch, case).leaves)
    found = [compare(case, _first, active=[number]) for number in range(count if count > 1 else 0)]
    return max(found, key=lambda compared: compared.startswith(VALUES), default=None)


def in_place(case):
    target, trial = case.sample.input, Trial(torch, case, active=[])
    if case.info.inplace_variant is None or not isinstance(target, torch.Tensor):
        return None
    if [(t.shape, t.dtype) for t in trial.call()] != [(target.shape, target.dtype)]:
        return None
    return compare(case, _first, form="in place")


def with_gaps(tensor):
    """Return the same elements, transposed in memory, with others between them."""
    dims = list(reversed(range(tensor.ndim)))
    filler = torch.full_like(tensor, torch.nan if is_inexact(tensor) else 0)
    return torch.stack([filler.permute(dims), tensor.permute(dims)], -1)[..., 1].permute(dims)


def _expanded(tensor):
    """Repeat the first slice."""
    return tensor[:1].expand(tensor.shape) if tensor.ndim and is_inexact(tensor) else tensor


def _after_changing(library, case, number):
    """Return the gradients after an input or an output has been overwritten, or None if refused."""
    trial = Trial(library, case)
    outputs = trial.call()
    changed = [*trial.inputs, *outputs][number].detach()
    changed.fill_(0.375 if is_inexact(changed) else 0)
    try:
        return trial.pull(outputs)
    except RuntimeError as error:
        if not re.search("modified (by an )?inplace", str(error)):
            raise
        return None


def changes(case):
    """Overwrite each tensor in turn. We refuse only if PyTorch does, and else are still right."""
    if compare(case, _first) != VALUES:
        return None
    trial = Trial(torch, case)
    outputs = trial.call()
    reference, count, compared = trial.pull(outputs), len(trial.inputs) + len(outputs), VALUES
    for number in range(min(count, 6)):
        ours, theirs = (_after_changing(library, case, number) for library in (rushlight, torch))
        if ours is None:
            assert theirs is None, f"only we refuse a change to tensor {number} of {count}"
            compared = REFUSALS
        else:
            is_strict = case.info.full_name in STRICT_NAMES.split()
            assert theirs is not None or not is_strict, f"we allow a change to tensor {number}"
            compare_tensors(case, ours, reference)
    return compared


class Mode(NamedTuple):
    check: object
    dtypes: tuple = DOUBLES


MODES = {
    "first": Mode(lambda case: compare(case, _first), ALL_TYPES),
    "second": Mode(lambda case: compare(case, _of_order(2))),
    "third": Mode(lambda case: compare(case, _of_order(3))),
    "alone": Mode(alone),
    "in place": Mode(in_place, (*DOUBLES, torch.float32, torch.float16)),
    "strided": Mode(lambda case: compare(case, _first, with_gaps)),
    "expanded": Mode(lambda case: compare(case, _first, _expanded)),
    "changes": Mode(changes),
}
