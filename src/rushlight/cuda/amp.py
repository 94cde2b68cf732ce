"""The older spellings of `autocast("cuda")` and `GradScaler("cuda")`."""

from .._controls.autocast import CudaAutocast as autocast
from .._training.scaling import CudaGradScaler as GradScaler

__all__ = ["GradScaler", "autocast"]
