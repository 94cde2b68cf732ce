"""Tells when NumPy must see tensors just as it sees PyTorch's."""

import sys


def is_pytorch_program() -> bool:
    """Say whether Rushlight stands in for `torch`, in a program that does not use Dask's arrays."""
    tensor_class = getattr(sys.modules.get("torch"), "Tensor", object)
    return tensor_class.__module__ == "rushlight" and "dask.array" not in sys.modules
