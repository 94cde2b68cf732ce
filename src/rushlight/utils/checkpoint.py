"""Activation checkpointing, which has nothing to save where there is no backward pass."""

from .._stand_in.gradients import checkpoint

__all__ = ["checkpoint"]
