"""The older spelling of `autocast("cpu")`."""

from .._controls.autocast import CpuAutocast as autocast

__all__ = ["autocast"]
