"""What a program that can also run on the CPU asks about accelerators."""

from __future__ import annotations


def is_available() -> bool:
    """Return False: tensors live on the CPU.

    >>> "cuda" if rushlight.cuda.is_available() else "cpu"
    'cpu'
    """
    return False


def device_count() -> int:
    """Return 0, the number of GPUs that tensors can live on.

    >>> rushlight.cuda.device_count()
    0
    """
    return 0


def manual_seed(seed: int) -> None:
    """Do nothing, as PyTorch does without a GPU. `rushlight.manual_seed` seeds the CPU.

    >>> rushlight.cuda.manual_seed_all(0)
    """


def empty_cache() -> None:
    """Do nothing, since no GPU memory is held.

    >>> rushlight.cuda.empty_cache()
    """
