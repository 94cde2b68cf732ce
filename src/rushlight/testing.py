"""Comparing tensors in tests."""

from ._testing import assert_close, differences

__all__ = ["assert_close", "differences"]
