"""Process groups, and who is in them."""

from __future__ import annotations

import operator
from typing import Any, NoReturn, Self

from .._prims import warn
from .backends import Backend
from .channels import Channel

NOT_A_MEMBER = -100


class ProcessGroup:
    """Some ranks that make collective calls together. See `init_process_group` and `new_group`.

    >>> isinstance(dist.group.WORLD, dist.ProcessGroup)
    True
    """

    bound_device_id = None

    def __init__(self, channel: Channel, own: int, backend: str, name: str, about: str) -> None:
        self._channel, self._backend = channel, backend
        self._ranks, self._rank = channel.ranks, channel.ranks.index(own)
        self.group_name, self.group_desc = name, about

    def rank(self) -> int:
        """Return this process's number in the group.

        >>> dist.group.WORLD.rank()
        0
        """
        return self._rank

    def size(self) -> int:
        """Return how many ranks it has.

        >>> dist.group.WORLD.size()
        1
        """
        return len(self._ranks)

    def name(self) -> str:
        """Return the name of the backend that was asked for.

        >>> dist.group.WORLD.name()
        'gloo'
        """
        return Backend.GLOO if self._backend == Backend.UNDEFINED else self._backend

    def _peer(self, role: str, in_world: int | None, in_group: int | None) -> int:
        """Return the number in the group of a rank that a call names in one of two ways."""
        if (in_world is None) == (in_group is None):
            raise ValueError(f"give one of {role} and group_{role}, and not both")
        if in_group is None:
            return get_group_rank(self, operator.index(in_world))  # type: ignore[arg-type]
        get_global_rank(self, in_group)
        return operator.index(in_group)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle a ProcessGroup, which belongs to the process that made it")


Group = ProcessGroup | None

live: list[ProcessGroup] = []  # The default group is the first.


class _WithWorld(type):
    @property
    def WORLD(cls) -> Group:
        return live[0] if live else None


class group(metaclass=_WithWorld):
    """`group.WORLD` is the default group, or None if there is none.

    >>> dist.group.WORLD.size()
    1
    """


class GroupMember(metaclass=_WithWorld):
    """Has `WORLD`, and `NON_GROUP_MEMBER`, which `new_group` gives to the ranks that it leaves out.

    >>> dist.get_rank(dist.GroupMember.NON_GROUP_MEMBER)
    -1
    """

    NON_GROUP_MEMBER = NOT_A_MEMBER


def is_initialized() -> bool:
    """Say whether there is a default group.

    >>> dist.is_initialized()
    True
    """
    return bool(live)


def resolved(group: Any = None) -> ProcessGroup:
    if group is None and not live:
        raise ValueError(
            "Default process group has not been initialized, please make sure to call "
            "init_process_group."
        )
    if group is None:
        return live[0]
    if group == NOT_A_MEMBER:
        raise ValueError("this rank is not in the given group")
    if not isinstance(group, ProcessGroup):
        raise TypeError(f"the group must be a ProcessGroup, not {type(group).__name__}")
    if group not in live:
        raise ValueError("the process group has been destroyed")
    return group


def joined(group: Any, call: str) -> Group:
    """Return the group for a call, or None if this rank is not in it and so has nothing to do."""
    if group == NOT_A_MEMBER:
        warn(f"{call} does nothing on rank {get_rank()}, which is not in the given group")
        return None
    return resolved(group)


def get_rank(group: Any = None) -> int:
    """Return this process's number in a group, or -1 if it is not in it.

    >>> dist.get_rank()
    0
    """
    return -1 if group == NOT_A_MEMBER else resolved(group).rank()


def get_world_size(group: Any = None) -> int:
    """Return how many ranks a group has, or -1 if this one is not in it.

    >>> dist.get_world_size()
    1
    """
    return -1 if group == NOT_A_MEMBER else resolved(group).size()


def get_backend(group: Group = None) -> str:
    """Return the name of the backend that was asked for.

    >>> dist.get_backend()
    'gloo'
    """
    return resolved(group)._backend


def get_backend_config(group: Group = None) -> str:
    """Return the backend's name for each type of device.

    >>> dist.get_backend_config()
    'cpu:gloo,cuda:gloo'
    """
    name = resolved(group).name()
    return name if ":" in name else f"cpu:{name},cuda:{name}"


def get_process_group_ranks(group: Group) -> list[int]:
    """Return the numbers that a group's ranks have in the default group.

    >>> dist.get_process_group_ranks(dist.group.WORLD)
    [0]
    """
    return list(resolved(group)._ranks)


def get_group_rank(group: Group, global_rank: int) -> int:
    """Return a rank's number in a group, given its number in the default group.

    >>> dist.get_group_rank(dist.group.WORLD, 0)
    0
    """
    if global_rank not in (ranks := resolved(group)._ranks):
        raise ValueError(f"rank {global_rank} is not part of the group, whose ranks are {ranks}")
    return ranks.index(global_rank)


def get_global_rank(group: Group, group_rank: int) -> int:
    """Return a rank's number in the default group, given its number in another.

    >>> dist.get_global_rank(dist.group.WORLD, 0)
    0
    """
    if not 0 <= group_rank < len(ranks := resolved(group)._ranks):
        raise ValueError(f"group rank {group_rank} is not part of a group of {len(ranks)} ranks")
    return ranks[group_rank]
