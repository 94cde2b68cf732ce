"""The older spelling of `autocast("cuda")`."""

from .._controls.autocast import CudaAutocast as autocast

__all__ = ["autocast"]
