"""Ops by namespace and name, as in `torch.ops`."""

from ._operators.namespaces import load_library
from ._operators.namespaces import namespace as __getattr__  # noqa: F401

__all__ = ["load_library"]
