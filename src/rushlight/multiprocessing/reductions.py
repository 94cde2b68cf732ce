"""How tensors are pickled for other processes."""

from .._processes.reductions import init_reductions, reduce_storage, reduce_tensor

__all__ = ["init_reductions", "reduce_storage", "reduce_tensor"]
