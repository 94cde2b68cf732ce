"""Solves batches of tiny real systems in one kernel, where LAPACK would take them in turn."""

from __future__ import annotations

import math
from functools import partial
from itertools import pairwise
from typing import Any

from ...._core.spec import Spec, spec_of
from ...._kernel.elimination import FEWEST, LARGEST, plan_elimination, plan_row_order
from ...._prims import Tensor, contiguous, linalg
from ...._prims.routines import Runner
from ..runners import KernelRunner
from .stacks import in_stacks


def row_order(pivots: Spec, *, rows: int, is_undone: bool, result: Spec) -> Runner:
    return KernelRunner("row order", plan_row_order(pivots, rows, is_undone), (pivots,), result)


def solve(a: Spec, b: Spec, *, result: Any) -> Runner | None:
    return _by_kernel((a, b), result) or in_stacks(linalg.solve, (a, b), result)


def signed_diagonal(a: Spec, *, result: Spec) -> Runner | None:
    return _by_kernel((a,), result) or in_stacks(linalg.signed_diagonal, (a,), result)


def _flattened(spec: Spec) -> Spec | None:
    """Return the same matrices along one dimension, if one stride steps through them."""
    dims = [(n, step) for n, step in zip(spec.shape[:-2], spec.strides, strict=False) if n > 1]
    if any(outer != n * step for (_, outer), (n, step) in pairwise(dims)):
        return None
    shape = math.prod(spec.shape[:-2]), *spec.shape[-2:]
    return spec_of(spec.dtype, shape, (dims[-1][1], *spec.strides[-2:]))


def _by_kernel(specs: tuple[Spec, ...], result: Any) -> Runner | None:
    is_many = math.prod(specs[0].shape[:-2]) >= FEWEST
    if not is_many or specs[0].dtype.is_complex or any(each.shape[-1] > LARGEST for each in specs):
        return None
    is_direct = [_flattened(each) is not None for each in specs]
    flat: Any = tuple([_flattened(s) or _flattened(spec_of(s.dtype, s.shape)) for s in specs])
    runner = KernelRunner("eliminate", plan_elimination(*flat), flat, result)
    return runner if all(is_direct) else partial(_with_copies, runner, is_direct)


def _with_copies(runner: Runner, is_direct: list[bool], *operands: Tensor) -> Any:
    pairs = zip(operands, is_direct, strict=True)
    return runner(*[each if is_kept else contiguous(each) for each, is_kept in pairs])
