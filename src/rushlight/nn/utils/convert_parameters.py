"""Parameters as one vector."""

from ..._modules.utilities.vectors import parameters_to_vector, vector_to_parameters

__all__ = ["parameters_to_vector", "vector_to_parameters"]
