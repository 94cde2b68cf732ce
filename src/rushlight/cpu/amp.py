"""The older spellings of `autocast("cpu")` and `GradScaler("cpu")`."""

from .._controls.autocast import CpuAutocast as autocast
from .._training.scaling import CpuGradScaler as GradScaler

__all__ = ["GradScaler", "autocast"]
