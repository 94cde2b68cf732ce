"""Makes and destroys process groups."""

from __future__ import annotations

import os
import socket
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from urllib.parse import SplitResult, parse_qsl, urlsplit

from . import job as jobs
from .backends import backend_named
from .channels import Channel, MpiChannel
from .errors import DistError
from .groups import NOT_A_MEMBER, Group, ProcessGroup, get_rank, live, resolved
from .stores import Store
from .variables import ACROSS_MACHINES, LOOPBACK, launched_size

default_pg_timeout = timedelta(minutes=30)

_names: list[str] = []  # Of all the groups since `init_process_group`, this rank's or not.


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: Store | None = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """Wait for the other ranks, and make the default group. MPI serves as every `backend`.

    `rank` and `world_size` default to the launcher's. Ranks that a script starts by itself must
    share a machine, and find each other by MASTER_PORT, an `init_method` or a `store`. A call that
    has waited for `timeout` raises. A group of one needs no MPI.

    >>> rushlight.distributed.init_process_group("gloo", rank=0, world_size=1)
    >>> rushlight.distributed.destroy_process_group()
    """
    if live:
        raise ValueError("trying to initialize the default process group twice!")
    if store is not None and init_method is not None:
        raise ValueError("init_process_group: give an init_method or a store, and not both")
    backend, seconds = backend_named(backend), seconds_in(timeout, default_pg_timeout)
    url = urlsplit(init_method or "env://")
    if url.scheme not in ("env", "tcp", "file"):
        raise RuntimeError(f"init_method is {init_method!r}, but must be env://, tcp:// or file://")
    query = dict(parse_qsl(url.query))
    rank, size = _number("rank", rank, query), _number("world_size", world_size, query)
    if not 0 <= rank < size:
        raise ValueError(f"init_process_group: rank is {rank}, but must be below world_size {size}")
    if size == 1:
        channel = Channel([0], seconds)
    else:
        place = "" if launched_size() > 1 else _place(url, store, size)
        job = jobs.job_of(place, rank, size, seconds)
        channel = MpiChannel(job, list(range(size)), seconds, "init_process_group")
    _names[:] = ["0"]
    live.append(ProcessGroup(channel, rank, backend, "0", "default_pg"))


def seconds_in(timeout: timedelta | None, default: timedelta) -> float:
    if not isinstance(timeout, timedelta | None):
        raise TypeError(f"the timeout must be a datetime.timedelta, not {type(timeout).__name__}")
    return (timeout or default).total_seconds()


def _number(name: str, given: int, query: dict[str, str]) -> int:
    if given != -1 or name in query:
        return int(query[name] if given == -1 else given)
    if launched_size():
        jobs.launched_job()  # It sets the variables.
    if not os.environ.get(name.upper()):
        raise ValueError(
            f"init_process_group: environment variable {name.upper()} expected, but not set. Give "
            "rank and world_size, or start the ranks with `rushlight run --nproc N SCRIPT`."
        )
    return int(os.environ[name.upper()])


def _place(url: SplitResult, store: Store | None, size: int) -> str:
    """Return a name that all of this job's ranks work out, and no other job's."""
    if store is not None:
        return store._place()
    if url.scheme == "file":
        return os.path.realpath(url.path)
    host, port = url.hostname or LOOPBACK, str(url.port or "")
    if url.scheme == "env":
        host, port = os.environ.get("MASTER_ADDR", LOOPBACK), os.environ.get("MASTER_PORT", "")
    if not port:
        lack = "environment variable MASTER_PORT" if url.scheme == "env" else "a port"
        raise ValueError(f"init_process_group: {lack} expected, but not set")
    if int(os.environ.get("LOCAL_WORLD_SIZE", size)) < size or not _is_this_machine(host):
        raise DistError(f"init_process_group: the ranks are not all here. {ACROSS_MACHINES}")
    return f"{os.environ.get('TORCHELASTIC_RUN_ID')}:{int(port)}"


def _is_this_machine(host: str) -> bool:
    try:
        family, kind, _, _, address = socket.getaddrinfo(host, 0, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.bind(address)
    except OSError:
        return False
    return True


def destroy_process_group(group: Any = None) -> None:
    """Finish a group's calls and forget it. For the default group, forget all the others too.

    >>> dist.destroy_process_group(dist.new_group())
    """
    if group == NOT_A_MEMBER:
        return
    doomed = resolved(group)
    for each in live[::-1] if doomed is live[0] else [doomed]:
        live.remove(each)
        each._channel.close()


def new_group(
    ranks: Sequence[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: Any = None,
    sort_ranks: bool = True,
) -> Any:
    """Make a group of some ranks, which wait for each other. The rest get `NON_GROUP_MEMBER`.

    >>> dist.new_group([0]).size()
    1
    """
    world = resolved()
    members = world._ranks if ranks is None else [int(rank) for rank in ranks]
    members = sorted(members) if sort_ranks else list(members)
    if len(set(members)) < len(members):
        raise ValueError(f"new_group: ranks must not contain duplicate entries, but is {members}")
    if strays := [rank for rank in members if not 0 <= rank < world.size()]:
        raise ValueError(f"new_group: rank {strays[0]} is out of range for {world.size()} ranks")
    backend, seconds = (
        backend_named(backend or world._backend),
        seconds_in(timeout, default_pg_timeout),
    )
    _names.append(str(len(_names)))
    if world.rank() not in members:
        return None if use_local_synchronization else NOT_A_MEMBER
    channel = Channel(members, seconds)
    if isinstance(world._channel, MpiChannel) and len(members) > 1:
        channel = MpiChannel(world._channel.job, members, seconds, "new_group")
    live.append(ProcessGroup(channel, world.rank(), backend, _names[-1], group_desc or "undefined"))
    return live[-1]


def new_subgroups_by_enumeration(
    ranks_per_subgroup_list: Sequence[Sequence[int]],
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    group_desc: str | None = None,
) -> tuple[Group, list[Any]]:
    """Make a group of each list of ranks, and return this rank's own and all of them.

    >>> own, every = dist.new_subgroups_by_enumeration([[0]])
    >>> every == [own]
    True
    """
    listed = [rank for ranks in ranks_per_subgroup_list or () for rank in ranks]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"the subgroups must have some ranks, and none twice, but have {listed}")
    made = [
        new_group(ranks, timeout, backend, group_desc=group_desc)
        for ranks in ranks_per_subgroup_list
    ]
    return next((each for each in made if get_rank(each) >= 0), None), made


def new_subgroups(
    group_size: int | None = None,
    group: Group = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    group_desc: str | None = None,
) -> tuple[Group, list[Any]]:
    """Do `new_subgroups_by_enumeration` on runs of ranks, by default as long as a machine has.

    >>> dist.new_subgroups(1)[0].size()
    1
    """
    ranks = resolved(group)._ranks
    if group_size is None:
        group_size = int(os.environ.get("LOCAL_WORLD_SIZE", len(ranks)))
    if group_size <= 0 or len(ranks) % group_size:
        raise ValueError(f"group_size is {group_size}, but must divide the {len(ranks)} ranks")
    runs = [ranks[start : start + group_size] for start in range(0, len(ranks), group_size)]
    return new_subgroups_by_enumeration(runs, timeout, backend, pg_options, group_desc)


def get_pg_count() -> int:
    """Return how many groups have been made, starting with the default one.

    >>> dist.get_pg_count()
    1
    """
    return len(_names) if live else 0
