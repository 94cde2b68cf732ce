"""Mixed precision, as in `torch.amp`."""

from .._controls.autocast import autocast, is_autocast_available
from .._training.casting import custom_bwd, custom_fwd
from .._training.scaling import GradScaler
from . import grad_scaler

__all__ = [
    "GradScaler",
    "autocast",
    "custom_bwd",
    "custom_fwd",
    "grad_scaler",
    "is_autocast_available",
]
