"""Loops in which some ranks run out of batches before others."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from .._distributed.groups import resolved
from .._distributed.reductions import ReduceOp, start_all_reduce
from .._distributed.work import Work
from .._ops.creation import full


class JoinHook:
    """What a rank does in a `Join` once it has run out.

    >>> dist.algorithms.JoinHook().main_hook()
    """

    def main_hook(self) -> None:
        """Match the collectives of one turn of the others' loop.

        >>> dist.algorithms.JoinHook().main_hook()
        """

    def post_hook(self, is_last_joiner: bool) -> None:
        """Finish, when all have run out.

        >>> dist.algorithms.JoinHook().post_hook(True)
        """


class Joinable(ABC):
    """The base of what can take part in a `Join`.

    >>> issubclass(rushlight.nn.parallel.DistributedDataParallel, dist.algorithms.Joinable)
    True
    """

    _join: Join | None = None

    @abstractmethod
    def join_hook(self, **kwargs: Any) -> JoinHook:
        """Return its hook, given the keywords of the `Join`.

        >>> model = rushlight.nn.parallel.DistributedDataParallel(rushlight.nn.Linear(2, 1))
        >>> isinstance(model.join_hook(), dist.algorithms.JoinHook)
        True
        """

    @property
    @abstractmethod
    def join_device(self) -> Any:
        """The device that it works on.

        >>> rushlight.nn.parallel.DistributedDataParallel(rushlight.nn.Linear(2, 1)).join_device
        device(type='cpu')
        """

    @property
    @abstractmethod
    def join_process_group(self) -> Any:
        """The group that it works in.

        >>> model = rushlight.nn.parallel.DistributedDataParallel(rushlight.nn.Linear(2, 1))
        >>> model.join_process_group.size()
        1
        """


class Join:
    """A block around a loop. A rank that leaves it early keeps answering the others' collectives.

    With `throw_on_early_termination`, all the ranks raise instead.

    >>> model = rushlight.nn.parallel.DistributedDataParallel(rushlight.nn.Linear(2, 1))
    >>> with dist.algorithms.Join([model]):
    ...     for batch in rushlight.ones(3 + dist.get_rank(), 2):
    ...         model(batch).sum().backward()
    """

    def __init__(
        self,
        joinables: Sequence[Joinable],
        enable: bool = True,
        throw_on_early_termination: bool = False,
        **kwargs: Any,
    ) -> None:
        groups = {resolved(each.join_process_group) for each in joinables}
        if len(groups) != 1:
            raise ValueError("Join: it takes one or more joinables, all with one process group")
        self._joinables, self._group = list(joinables) if enable else [], groups.pop()
        self._hooks = [each.join_hook(**kwargs) for each in self._joinables]
        self._throws = throw_on_early_termination

    def __enter__(self) -> None:
        for joinable in self._joinables:
            joinable._join = self

    def __exit__(self, kind: object, *details: object) -> None:
        for joinable in self._joinables:
            joinable._join = None
        if kind is not None or not self._joinables:
            return
        is_last = True
        while self._roll_call(False).result()[0].item():
            is_last = False
            for hook in self._hooks:
                hook.main_hook()
        for hook in self._hooks:
            hook.post_hook(is_last)

    def _roll_call(self, is_active: bool) -> Work:
        """Count the ranks that are still in the loop."""
        count = full((1,), float(is_active), device="cpu")
        work = start_all_reduce("Join's roll call", [count], ReduceOp.SUM, self._group)
        if self._throws and 0 < work.result()[0].item() < self._group.size():
            raise RuntimeError("Join: at least one rank has exhausted its inputs before the others")
        return work

    @staticmethod
    def notify_join_context(joinable: Joinable) -> Work | None:
        """Say that this rank goes on. A joinable calls it before each turn's collectives."""
        join = joinable._join
        return join._roll_call(True) if join and join._joinables[0] is joinable else None
