"""Sequences of points that fill a cube evenly."""

from ._ops.naming import adopt_exports as _adopt_exports
from ._ops.random.sobol import SobolEngine
from ._stand_in.missing import explain_missing_names_everywhere as _explain_missing_names

__all__ = ["SobolEngine"]

_adopt_exports(__name__)
_explain_missing_names(__name__)
