"""Schedules for an optimiser's learning rates. Their attributes are those in PyTorch's states."""
