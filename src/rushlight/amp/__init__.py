"""Mixed precision, as in `torch.amp`."""

from .._controls.autocast import autocast, is_autocast_available
from .._training.scaling import GradScaler
from . import grad_scaler

__all__ = ["GradScaler", "autocast", "grad_scaler", "is_autocast_available"]
