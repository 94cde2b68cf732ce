"""Chooses how the CPU multiplies matrices: by a tiny kernel, a planned one, or a deferred one."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..._backends.cpu import launch
from ..._core.dtypes import Array, DType
from ..._core.quiet import quietly
from ..._core.settings import settings
from ..._core.spec import Spec
from ..._kernel.casts import cast_array
from ..._kernel.matmul import plan_matmul, takes_epilogue, tiny
from ..._kernel.matmul.problem import accumulator, problem_of
from ..._kernel.quantized import panels
from ..._kernel.quantized.dots import plan_dots
from ..._kernel.quantized.schemes import Scheme
from ..._kernel.routine import Routine
from ..._lazy import evaluate
from ..._lazy.base import Tensor, address_of, holding
from ..._lazy.packed import unpacked
from ..._prims.products import Schemes, as_batches, scheme_of
from ..._prims.routines import Runner
from ..._schedule.steps import Product
from .. import quantized_products
from . import small
from .runners import KernelRunner, NativeRunner
from .stand_ins import in_order

_MOST_ROWS_IN_INTEGERS = 32
_MOST_TINY_TERMS = 1 << 15
_MOST_TINY_ELEMENTS = 1 << 12
_TERMS_PER_CALL = 1 << 10  # NumPy takes as long over these as over the rest of a stand-in.
# In small tensors. A smaller result stays in the cache, so fusing would only add compiling.
_SMALLEST_DEFERRED = 64


def is_tiny(terms: int, *operands: Spec) -> bool:
    """Say whether so many multiplications are too few to repay a kernel of their own."""
    largest = max([each.numel for each in operands])
    return bool(settings.small) and terms <= _MOST_TINY_TERMS and largest <= _MOST_TINY_ELEMENTS


def matmul(a: Spec, b: Spec, *, dtype: DType, schemes: Schemes, result: Spec) -> Runner | None:
    matrices, depth = as_batches(a, b, result), a.shape[-1]
    if dtype.is_complex or not (result.numel and depth):
        return None
    if any(schemes):
        routine = plan_matmul(launch.target(), *matrices, result, schemes)
        by_panels = partial(_by_decoded_panels, routine, result)
        return quantized_products.plan_matmul(KernelRunner, matrices, schemes, result, by_panels)
    if is_tiny(result.numel * depth, a, b):
        return _TinyProduct(matrices, result)
    routine = plan_matmul(launch.target(), *matrices, result)
    is_large = result.numel >= _SMALLEST_DEFERRED * settings.small
    if is_large and takes_epilogue(routine, result.shape[-1]):
        return partial(_deferred, Product("matmul", result, matrices, 2 * depth, routine))
    return KernelRunner("matmul", routine, (a, b), result)


def int8_linear(x: Spec, weights: Spec, *, result: Spec) -> Runner:
    return quantized_products.plan_int8_linear(KernelRunner, x, weights, result, _in_integers)


def _in_integers(scheme: Scheme, rows: int, *sizes: int) -> Routine | None:
    """Without an instruction for them, many rows of integers are multiplied fastest as floats."""
    if rows >= panels.FEWEST_ROWS and panels.suits(launch.target(), scheme, sizes[1], sizes[3]):
        return panels.plan_panels(launch.target(), scheme, rows, *sizes)
    is_few = rows <= _MOST_ROWS_IN_INTEGERS
    return plan_dots(scheme, rows, *sizes, is_int8=True) if is_few else None


def _by_decoded_panels(routine: Routine, result: Spec, *factors: Any) -> Any:
    tensors: list[Tensor] = []
    for each in factors:
        tensors += each._storage.value.packed.parts if scheme_of(each) else [each]
    name, routine = quantized_products.placed(routine, [*filter(scheme_of, factors)])
    return KernelRunner(name, routine, tuple([each._spec for each in tensors]), result)(*tensors)


def _deferred(step: Product, a: Tensor, b: Tensor) -> Tensor:
    factors = [unpacked(a), unpacked(b)]
    evaluate.make_ready(*factors)
    return a._storage.value.device.run(step, factors)


class _TinyProduct(NativeRunner):
    """Until its kernel has been wanted often enough, NumPy stands in and gives the same bits."""

    is_short = True

    def __init__(self, matrices: tuple[Spec, Spec], result: Spec) -> None:
        recipe, self._integers = tiny.plan_tiny(problem_of(*matrices, result), result.dtype)
        self._kernel = small.kernel_of(recipe, "QQQ" + "q" * len(self._integers))
        self._lanes = tiny.DEPTH_LANES if recipe[0] is tiny.along_depth else 1
        self._weight = 1 + result.numel * matrices[0].shape[-1] // _TERMS_PER_CALL
        self.results = (result,)

    def stage(self, addresses: list[Any]) -> tuple[int, list[Any]]:
        return self._kernel.address(), [*addresses, *self._integers]

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        a, b = evaluate.steady([unpacked(a), unpacked(b)])
        (spec,), kernel = self.results, self._kernel
        device = a._storage.value.device
        result = holding(device.allocate(spec.nbytes), spec)
        if kernel.function is None and kernel.is_worth_compiling(self._weight):
            kernel.compile()
        if kernel.function is None:
            quietly(self._stand_in, a._spec.dtype, *map(device.read, (a, b, result)))
        else:
            kernel.function.call([address_of(a), address_of(b), address_of(result)], self._integers)
        return result

    def _stand_in(self, dtype: DType, a: Array, b: Array, out: Array) -> None:
        wide = accumulator(dtype)
        terms = (
            cast_array(a, dtype, wide)[..., None, :]
            * cast_array(b.mT, dtype, wide)[..., None, :, :]
        )
        rows = terms.reshape(out.size, 1, -1)
        sums = in_order(np.add, rows, np.zeros((), wide._numpy), self._lanes)
        out[...] = cast_array(sums, wide, self.results[0].dtype).reshape(out.shape)
