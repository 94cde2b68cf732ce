"""Layers and containers for inference, as in `torch.nn`."""

from .._modules.containers import ModuleDict, ModuleList, Sequential
from .._modules.module import Module
from .._modules.norms import BatchNorm1d, BatchNorm2d, GroupNorm, LayerNorm, RMSNorm
from .._modules.parameter import Parameter
from .._modules.stateless import (
    GELU,
    AdaptiveAvgPool2d,
    Dropout,
    Flatten,
    Identity,
    LeakyReLU,
    MaxPool2d,
    ReLU,
    Sigmoid,
    SiLU,
    Softmax,
    Tanh,
)
from .._modules.weighted import Conv1d, Conv2d, Conv3d, Embedding, Linear
from . import functional, init, parameter

__all__ = [
    "GELU",
    "AdaptiveAvgPool2d",
    "BatchNorm1d",
    "BatchNorm2d",
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "Dropout",
    "Embedding",
    "Flatten",
    "GroupNorm",
    "Identity",
    "LayerNorm",
    "LeakyReLU",
    "Linear",
    "MaxPool2d",
    "Module",
    "ModuleDict",
    "ModuleList",
    "Parameter",
    "RMSNorm",
    "ReLU",
    "Sequential",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Tanh",
    "functional",
    "init",
    "parameter",
]
