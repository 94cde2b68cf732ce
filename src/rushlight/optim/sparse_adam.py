"""`SparseAdam`, under its longer name."""

from .._training.optimizers.adam import SparseAdam

__all__ = ["SparseAdam"]
