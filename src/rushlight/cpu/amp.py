"""The older spelling of `GradScaler("cpu")`."""

from .._training.scaling import CpuGradScaler as GradScaler

__all__ = ["GradScaler"]
