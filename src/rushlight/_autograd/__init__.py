"""Gradients: the backward pass, and all that is built on it."""
