"""The classes of PyTorch's DataPipes that libraries name in `isinstance` tests."""

from __future__ import annotations

from typing import Any, Self

from .datasets import Dataset, IterableDataset, Sample


class _Absent:
    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        raise NotImplementedError(
            f"{cls.__name__}: Rushlight has no DataPipes; subclass Dataset or IterableDataset"
        )


class IterDataPipe(_Absent, IterableDataset[Sample]):
    """A class that has no instances.

    >>> isinstance([], rushlight.utils.data.IterDataPipe)
    False
    """


class MapDataPipe(_Absent, Dataset[Sample]):
    """A class that has no instances.

    >>> isinstance([], rushlight.utils.data.MapDataPipe)
    False
    """


class ShufflerIterDataPipe(IterDataPipe[Sample]):
    """A class that has no instances.

    >>> isinstance([], rushlight.utils.data.datapipes.iter.combinatorics.ShufflerIterDataPipe)
    False
    """
