"""A model that has a copy in each process of a group."""

from __future__ import annotations

from .module import Module


class DistributedDataParallel(Module):
    """Averages the gradients of `module` over the ranks of a process group.

    >>> issubclass(rushlight.nn.parallel.DistributedDataParallel, rushlight.nn.Module)
    True
    """

    def __init__(self, module: Module, *args: object, **kwargs: object) -> None:
        raise NotImplementedError("DistributedDataParallel: there are no process groups")
