"""The modules that hold others."""

from ..._modules.containers import Container, ModuleDict, ModuleList, Sequential
from ..._modules.parameter_containers import ParameterDict, ParameterList

__all__ = ["Container", "ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]
