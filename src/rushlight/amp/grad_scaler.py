"""Scaling a loss, so that gradients in half precision do not vanish."""

from .._training.scaling import GradScaler, OptState

__all__ = ["GradScaler", "OptState"]
