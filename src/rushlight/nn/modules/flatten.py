"""The layers that merge and split dimensions."""

from ..._modules.stateless import Flatten, Unflatten

__all__ = ["Flatten", "Unflatten"]
