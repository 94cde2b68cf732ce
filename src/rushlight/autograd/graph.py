"""The graph that gradients flow back through."""

from .._autograd.backward import GradientEdge, get_gradient_edge
from .._autograd.faces import Node

__all__ = ["GradientEdge", "Node", "get_gradient_edge"]
