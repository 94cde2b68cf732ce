"""The sampler that shares a dataset out among processes."""

from ..._data.samplers import DistributedSampler

__all__ = ["DistributedSampler"]
