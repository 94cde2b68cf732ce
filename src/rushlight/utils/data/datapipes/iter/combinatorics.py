"""The DataPipe that accelerate tests for."""

from ....._data.pipes import ShufflerIterDataPipe

__all__ = ["ShufflerIterDataPipe"]
