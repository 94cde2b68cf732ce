"""cuBLAS's switches, which have no effect on the CPU."""

from types import SimpleNamespace as _Switches

from .._stand_in.accelerators import is_available as is_built

__all__ = ["is_built", "matmul"]

matmul = _Switches(allow_tf32=False)
