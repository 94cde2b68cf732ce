"""A helper that looks private, but that other libraries' optimisers import."""

from .._training.foreach import _group_tensors_by_device_and_dtype

__all__ = ["_group_tensors_by_device_and_dtype"]
