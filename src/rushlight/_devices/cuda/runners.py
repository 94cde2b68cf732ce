"""Runs a routine prim whose kernel takes its operands as they are, and fills new results."""

from __future__ import annotations

from typing import Any

from ..._core.spec import Spec
from ..._kernel.routine import Routine
from ..._lazy.base import Tensor
from ..._prims import empty
from ..._prims.routines import Runner, run_routine


def kernel_runner(name: str, routine: Routine, result: Spec | tuple[Spec, ...]) -> Runner:
    """The kernel's words are the operands', the results', and then the routine's own."""

    def run(*operands: Tensor) -> Any:
        results = [empty(spec) for spec in ((result,) if isinstance(result, Spec) else result)]
        run_routine(name, routine, [*operands, *results])
        return results[0] if isinstance(result, Spec) else tuple(results)

    return run
