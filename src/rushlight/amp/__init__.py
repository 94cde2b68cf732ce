"""Mixed precision, as in `torch.amp`."""

from .._stand_in.mixed_precision import autocast
from .._training.scaling import GradScaler
from . import grad_scaler

__all__ = ["GradScaler", "autocast", "grad_scaler"]
