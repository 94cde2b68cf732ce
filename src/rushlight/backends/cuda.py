"""cuBLAS's switches. With `matmul.allow_tf32`, a GPU may round float32 factors to TF32."""

from .._controls.cuda.devices import is_available as is_built
from .._core.gpus import matmul

__all__ = ["is_built", "matmul"]
