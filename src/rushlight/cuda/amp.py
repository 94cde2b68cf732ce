"""The older spellings of `autocast("cuda")` and `GradScaler("cuda")`."""

from .._controls.autocast import CudaAutocast as autocast
from .._training.casting import cuda_custom_bwd as custom_bwd
from .._training.casting import cuda_custom_fwd as custom_fwd
from .._training.scaling import CudaGradScaler as GradScaler

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd"]
