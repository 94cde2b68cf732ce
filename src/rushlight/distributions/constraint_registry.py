"""Transforms from unconstrained numbers to the set that a constraint describes."""

from .._distributions.transforms.registry import ConstraintRegistry, biject_to, transform_to

__all__ = ["ConstraintRegistry", "biject_to", "transform_to"]
