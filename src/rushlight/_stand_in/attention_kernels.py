"""Choosing among PyTorch's kernels for attention. Rushlight chooses its own by size."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator, Sequence


class SDPBackend(enum.Enum):
    """PyTorch's ways to run `scaled_dot_product_attention`.

    >>> rushlight.nn.attention.SDPBackend.MATH.name
    'MATH'
    """

    ERROR, MATH, FLASH_ATTENTION, EFFICIENT_ATTENTION, CUDNN_ATTENTION, OVERRIDEABLE = range(-1, 5)


@contextlib.contextmanager
def sdpa_kernel(
    backends: SDPBackend | Sequence[SDPBackend], set_priority: bool = False
) -> Iterator[None]:
    """Accept a choice of kernels for a block, and change nothing.

    >>> with rushlight.nn.attention.sdpa_kernel(rushlight.nn.attention.SDPBackend.MATH):
    ...     pass
    """
    yield
