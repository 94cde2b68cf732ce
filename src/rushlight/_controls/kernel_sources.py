"""Shows the CUDA C behind pending work."""

from __future__ import annotations

from typing import Any

from .._dispatch import op
from .._lazy.evaluate import walk_with_companions
from .._lazy.state import lock
from .._prims import Tensor, storage_of
from .._schedule.program import Key
from .._schedule.steps import Product

__all__ = ["kernel_sources"]


@op
def kernel_sources(tensor: Tensor) -> list[str]:
    """Return the CUDA C of each kernel that reading a tensor would need on a GPU. Nothing runs.

    The tensor may be on the CPU, and neither CuPy nor a GPU is needed. Each source is complete in
    itself. A product of floats has none, because cuBLAS does it.

    >>> x = rushlight.ones(100_000)
    >>> rushlight.evaluate(x)
    >>> [source.count("__global__") for source in rushlight.cuda.kernel_sources((x * 2).exp())]
    [1]
    """
    from .._schedule.gpu.plan import plan_for_gpu  # Most programs never need the GPU's modules.

    if not isinstance(tensor, Tensor):
        raise TypeError(f"the argument must be a tensor, not {type(tensor).__name__}")
    value: Any = storage_of(tensor).value
    if value.step is None or value.packed is not None:
        return []
    with lock:
        walk = walk_with_companions([value])
    plan = plan_for_gpu(Key(*walk.key))
    addresses = [0] * len(walk.nodes) + walk.offsets + [0] * plan.slots
    sources = []
    launch: Any
    for launch in plan.launches:
        step = walk.nodes[launch.owner()].step
        if not (isinstance(step, Product) and step.spec.dtype.is_floating_point):
            sources.append(launch.call(addresses, walk.scalars).kernel.source)
    return sources
