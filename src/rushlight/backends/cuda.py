"""cuBLAS's switches, which have no effect: float32 products never use TF32."""

from types import SimpleNamespace as _Switches

from .._controls.cuda.devices import is_available as is_built

__all__ = ["is_built", "matmul"]

matmul = _Switches(allow_tf32=False)
