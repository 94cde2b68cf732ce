"""Schedules for learning rates, as in `torch.optim.lr_scheduler`."""

from .._training.optimizers.base import Optimizer
from .._training.schedulers.annealing import CosineAnnealingLR, CosineAnnealingWarmRestarts
from .._training.schedulers.base import EPOCH_DEPRECATION_WARNING, LRScheduler, _LRScheduler
from .._training.schedulers.combined import ChainedScheduler, SequentialLR
from .._training.schedulers.cycles import CyclicLR, OneCycleLR
from .._training.schedulers.factors import (
    ConstantLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiplicativeLR,
    MultiStepLR,
    PolynomialLR,
    StepLR,
)
from .._training.schedulers.plateau import ReduceLROnPlateau

__all__ = [
    "EPOCH_DEPRECATION_WARNING",
    "ChainedScheduler",
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "MultiplicativeLR",
    "OneCycleLR",
    "Optimizer",
    "PolynomialLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
    "_LRScheduler",
]
