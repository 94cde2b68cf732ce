"""The loader, and the names that programs import from beside it."""

from ..._data.collation import default_collate, default_convert
from ..._data.datasets import Dataset, IterableDataset
from ..._data.fetching import _DatasetKind
from ..._data.iterators import (
    _BaseDataLoaderIter,
    _MultiProcessingDataLoaderIter,
    _SingleProcessDataLoaderIter,
)
from ..._data.loader import DataLoader, _InfiniteConstantSampler
from ..._data.samplers import BatchSampler, RandomSampler, Sampler, SequentialSampler
from ..._data.worker import get_worker_info

__all__ = [
    "BatchSampler",
    "DataLoader",
    "Dataset",
    "IterableDataset",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "_BaseDataLoaderIter",
    "_DatasetKind",
    "_InfiniteConstantSampler",
    "_MultiProcessingDataLoaderIter",
    "_SingleProcessDataLoaderIter",
    "default_collate",
    "default_convert",
    "get_worker_info",
]
