"""`LBFGS`, under its longer name."""

from .._training.optimizers.lbfgs import LBFGS

__all__ = ["LBFGS"]
