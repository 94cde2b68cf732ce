"""Quantized elements: how each scheme lays them out, and how a kernel loads and multiplies them."""
