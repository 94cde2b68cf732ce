"""Optimisers, as in `torch.optim`."""

from .._stand_in.on_demand import publish as _publish
from .._training.optimizers.adam import Adam, Adamax, AdamW, NAdam, RAdam, SparseAdam
from .._training.optimizers.adaptive import Adadelta, Adagrad, RMSprop
from .._training.optimizers.base import Optimizer, swap_in_optimizer_params_and_state
from .._training.optimizers.descent import ASGD, SGD, Rprop
from .._training.optimizers.lbfgs import LBFGS
from .._training.optimizers.matrices import Adafactor, Muon
from . import (
    adadelta,
    adagrad,
    adam,
    adamax,
    adamw,
    asgd,
    lbfgs,
    lr_scheduler,
    nadam,
    optimizer,
    radam,
    rmsprop,
    rprop,
    sgd,
    sparse_adam,
    swa_utils,
)

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adafactor",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Muon",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSprop",
    "Rprop",
    "SparseAdam",
    "adadelta",
    "adagrad",
    "adam",
    "adamax",
    "adamw",
    "asgd",
    "lbfgs",
    "lr_scheduler",
    "nadam",
    "optimizer",
    "radam",
    "rmsprop",
    "rprop",
    "sgd",
    "sparse_adam",
    "swa_utils",
    "swap_in_optimizer_params_and_state",
]

_publish(__name__)
