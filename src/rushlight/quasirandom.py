"""Sequences of points that fill a cube evenly."""

from ._ops.random.sobol import SobolEngine
from ._stand_in.on_demand import publish as _publish

__all__ = ["SobolEngine"]

_publish(__name__)
