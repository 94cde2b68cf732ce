"""Products with a sparse matrix, in kernels if the type is a plain float."""

from __future__ import annotations

from ..._core.dtypes import float32, float64
from ..._core.spec import Spec
from ..._kernel.routine import Routine
from ..._kernel.sparse import plan_extremes, plan_product, plan_samples
from ..._prims.routines import Runner
from .runners import KernelRunner


def _has_kernel(*specs: Spec) -> bool:
    return specs[0].dtype in (float32, float64) and all(each.numel for each in specs)


def _runner(name: str, routine: Routine, operands: tuple[Spec, ...], result: Spec) -> Runner:
    run = KernelRunner(name, routine, operands, result)
    return lambda first, second, walk, back: run(first, second, walk)


def sparse_product(
    values: Spec, dense: Spec, walk: Spec, back: Spec, *, rows: int, result: Spec
) -> Runner | None:
    if not _has_kernel(values, dense, result):
        return None
    routine = plan_product(dense.dtype, rows, values.numel, dense.shape[1])
    return _runner("sparse product", routine, (values, dense, walk), result)


def sampled_product(
    left: Spec, right: Spec, walk: Spec, back: Spec, *, result: Spec
) -> Runner | None:
    if not _has_kernel(left, right, result):
        return None
    routine = plan_samples(left.dtype, left.shape[0], result.numel, left.shape[1])
    return _runner("sampled product", routine, (left, right, walk), result)


def extreme_places(
    values: Spec, dense: Spec, walk: Spec, *, rows: int, is_max: bool, result: Spec
) -> Runner:
    routine = plan_extremes(dense.dtype, rows, values.numel, dense.shape[1], is_max)
    return KernelRunner("sparse extremes", routine, (values, dense, walk), result)
