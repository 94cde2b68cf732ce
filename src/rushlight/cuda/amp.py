"""The older spellings of `autocast("cuda")` and `GradScaler("cuda")`."""

from .._stand_in.mixed_precision import cuda_autocast as autocast
from .._training.scaling import CudaGradScaler as GradScaler

__all__ = ["GradScaler", "autocast"]
