"""Shows the CUDA C behind pending work."""

from __future__ import annotations

from .._graph import Tensor, is_ready, op
from .._graph.evaluate import trace_with_companions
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
    from .._schedule.gpu.plan import GridPlan  # Most programs never need the GPU's modules.

    if not isinstance(tensor, Tensor):
        raise TypeError(f"the argument must be a tensor, not {type(tensor).__name__}")
    value = tensor._storage.value
    if is_ready(tensor) or value.packed is not None:
        return []
    trace = trace_with_companions([value])
    plan = GridPlan(Key(*trace.key))
    addresses = [0] * plan.slots
    for slot, (_, offset) in enumerate(trace.pointers, len(trace.nodes)):
        addresses[slot] = offset
    sources = []
    for launch in plan.launches:
        step = trace.nodes[launch.owner].step
        if not (isinstance(step, Product) and step.spec.dtype.is_floating_point):
            sources.append(launch.call(addresses, trace.scalars).kernel.source)
    return sources
