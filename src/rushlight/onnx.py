"""What code asks about export to ONNX."""

from ._stand_in.scripting import is_capturing as is_in_onnx_export

__all__ = ["is_in_onnx_export"]
