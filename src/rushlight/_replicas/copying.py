"""Makes every rank's copy of a model equal to one rank's."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from .._distributed.groups import ProcessGroup
from .._distributed.objects import all_gather_object
from .._distributed.sharing import start_broadcast
from .._modules.module import Module
from .._ops.creation.options import strided
from .._tensor import Tensor

BROADCAST_BYTES = 25 << 20


def in_buckets(tensors: Iterable[Tensor], limits: Sequence[int]) -> list[list[Tensor]]:
    """Sort tensors by type and device into lists, each closed once it has a number of bytes.

    The last limit goes for all the lists from there on.
    """
    buckets: list[list[Tensor]] = []
    unfilled: dict[object, tuple[list[Tensor], int]] = {}
    for tensor in tensors:
        kind = tensor.dtype, tensor.device
        bucket, room = unfilled.pop(kind, ([], limits[min(len(buckets), len(limits) - 1)]))
        if not bucket:
            buckets.append(bucket)
        bucket.append(tensor)
        if room > tensor.nbytes:
            unfilled[kind] = bucket, room - tensor.nbytes
    return buckets


def broadcast_all(what: str, tensors: Iterable[Tensor], root: int, group: ProcessGroup) -> None:
    """Quantized and sparse tensors are left out, and taken to be the same on every rank."""
    if group.size() > 1:
        plain = [each for each in tensors if each.layout is strided and not each.is_quantized]
        for bucket in in_buckets(plain, [BROADCAST_BYTES]):
            start_broadcast(what, bucket, root, group).wait()


def unignored(named: Iterable[tuple[str, Any]], ignored: Collection[str]) -> dict[str, Any]:
    return {name: tensor for name, tensor in named if name not in ignored}


def sync_module_states(
    module: Module,
    process_group: ProcessGroup,
    broadcast_bucket_size: int,
    src: int,
    params_and_buffers_to_ignore: Collection[str],
    broadcast_buffers: bool = True,
) -> None:
    """Check that the ranks' models are alike, and give them all rank `src`'s numbers."""
    named = [*module.named_parameters(), *(module.named_buffers() if broadcast_buffers else ())]
    tensors = unignored(named, params_and_buffers_to_ignore)
    models: list[Any] = [None] * process_group.size()
    own = [(name, (each.dtype, list(each.shape))) for name, each in tensors.items()]
    all_gather_object(models, own, process_group)
    for rank, model in zip(process_group._ranks, models, strict=True):
        for first, other in itertools.zip_longest(models[0], model, fillvalue=("no more", ())):
            if first[1] != other[1]:
                raise RuntimeError(
                    "DistributedDataParallel: mismatch between the ranks' models: rank "
                    f"{process_group._ranks[0]} has {_shown(*first)} where rank {rank} has "
                    f"{_shown(*other)}"
                )
    broadcast_all("DistributedDataParallel's weights", tensors.values(), src, process_group)


def _shown(name: str, kind: tuple[Any, ...]) -> str:
    return f"{name} ({kind[0]} of shape {kind[1]})" if kind else name
