"""Choosing a kernel for attention, as in `torch.nn.attention`."""

from .._stand_in.attention_kernels import SDPBackend, sdpa_kernel

__all__ = ["SDPBackend", "sdpa_kernel"]
