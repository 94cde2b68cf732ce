"""The collectives on anything that pickles. The ranks trust each other, as unpickling runs code."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from .channels import end_to_end
from .groups import Group, ProcessGroup, joined
from .work import Steps

Picks = Sequence[int | None]


def posting(group: ProcessGroup, things: Sequence[Any], picks: Picks, got: dict[int, Any]) -> Steps:
    """Send each rank the thing that is picked for it, if any. Note the pickles that come."""
    pickles = [pickle.dumps(thing) for thing in things]
    sizes, starts = end_to_end([len(each) for each in pickles])
    given = [0 if pick is None else sizes[pick] for pick in picks]
    offsets = [0 if pick is None else starts[pick] for pick in picks]

    def steps() -> Steps:
        counts = np.empty((group.size(), group.size()), np.int64)
        yield group._channel.all_gather(np.array(given, np.int64), counts)
        taken = end_to_end(counts[:, group.rank()].tolist())
        sent, bag = np.frombuffer(b"".join(pickles), np.uint8), np.empty(sum(taken[0]), np.uint8)
        yield group._channel.exchange(sent, (given, offsets), bag, taken)
        for sender, (size, start) in enumerate(zip(*taken, strict=True)):
            if size:
                got[sender] = bag[start : start + size].data

    return steps()


def _posted(what: str, group: ProcessGroup, things: Sequence[Any], picks: Picks) -> dict[int, Any]:
    arrived: dict[int, Any] = {}
    group._channel.collective(what, posting(group, things, picks, arrived), []).wait()
    return {sender: pickle.loads(content) for sender, content in arrived.items()}


def _check_length(call: str, name: str, things: Any, group: ProcessGroup) -> None:
    if things is None or len(things) != group.size():
        raise ValueError(f"{call}: `{name}` must be a list of {group.size()}, one for each rank")


def all_gather_object(object_list: list[Any], obj: Any, group: Group = None) -> None:
    """Fill each rank's list with all the ranks' objects.

    >>> reports = [None] * dist.get_world_size()
    >>> dist.all_gather_object(reports, {"loss": 0.5})
    >>> reports
    [{'loss': 0.5}]
    """
    call = "all_gather_object"
    if (team := joined(group, call)) is not None:
        _check_length(call, "object_list", object_list, team)
        for sender, thing in _posted(call, team, [obj], [0] * team.size()).items():
            object_list[sender] = thing


def gather_object(
    obj: Any,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: Group = None,
    group_dst: int | None = None,
) -> None:
    """Fill a list on rank `dst` with all the ranks' objects.

    >>> dist.gather_object("done", [None], dst=0)
    """
    if (team := joined(group, "gather_object")) is None:
        return
    root = team._peer("dst", 0 if dst is group_dst is None else dst, group_dst)
    if team.rank() == root:
        _check_length("gather_object", "object_gather_list", object_gather_list, team)
    elif object_gather_list:
        raise ValueError("gather_object: the list must NOT be specified on other ranks than `dst`")
    picks = [0 if rank == root else None for rank in range(team.size())]
    what = f"gather_object(dst={team._ranks[root]})"
    for sender, thing in _posted(what, team, [obj], picks).items():
        object_gather_list[sender] = thing  # type: ignore[index]


def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: object = None,
    group_src: int | None = None,
) -> None:
    """Fill every other rank's list with the objects in rank `src`'s.

    >>> dist.broadcast_object_list(["runs/3", {"lr": 0.1}], src=0)
    """
    if (team := joined(group, "broadcast_object_list")) is None:
        return
    root = team._peer("src", 0 if src is group_src is None else src, group_src)
    things = [list(object_list)] if team.rank() == root else []
    picks = [0 if things and rank != root else None for rank in range(team.size())]
    what = f"broadcast_object_list({len(object_list)} objects, src={team._ranks[root]})"
    for number, thing in enumerate(_posted(what, team, things, picks).get(root, ())):
        object_list[number] = thing


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: Sequence[Any] | None = None,
    src: int | None = None,
    group: Group = None,
    group_src: int | None = None,
) -> None:
    """Put the nth object of a list on rank `src` at the start of rank n's output list.

    >>> own = [None]
    >>> dist.scatter_object_list(own, ["first share"], src=0)
    >>> own
    ['first share']
    """
    call = "scatter_object_list"
    if (team := joined(group, call)) is None:
        return
    if not isinstance(scatter_object_output_list, list) or not scatter_object_output_list:
        raise ValueError(f"{call}: the output must be a list with room for one object")
    root = team._peer("src", 0 if src is group_src is None else src, group_src)
    things: Any = scatter_object_input_list if team.rank() == root else []
    if team.rank() == root:
        _check_length(call, "scatter_object_input_list", things, team)
    picks = [rank if things else None for rank in range(team.size())]
    what = f"{call}(src={team._ranks[root]})"
    scatter_object_output_list[0] = _posted(what, team, things, picks)[root]
