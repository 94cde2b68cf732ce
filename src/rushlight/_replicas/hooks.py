"""Hooks for `DistributedDataParallel.register_comm_hook`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core import dtypes
from .._core.dtypes import DType
from .._distributed.futures import Future
from .._distributed.groups import Group, get_world_size
from .._distributed.reductions import all_reduce
from .._tensor import Tensor
from .reducer import GradBucket

Hook = Callable[[Any, GradBucket], Future[Tensor]]


def allreduce_hook(process_group: Group, bucket: GradBucket) -> Future[Tensor]:
    """Average a bucket over the ranks, as happens with no hook.

    >>> hooks = dist.algorithms.ddp_comm_hooks.default_hooks
    >>> hooks.allreduce_hook(None, dist.GradBucket(0, rushlight.ones(2), [], True)).wait()
    tensor([1., 1.])
    """
    share = bucket.buffer().div_(get_world_size(process_group))
    work = all_reduce(share, group=process_group, async_op=True)
    return work.get_future().then(lambda done: done.value()[0])  # type: ignore[no-any-return]


def _rounding(hook: Hook, dtype: DType) -> Hook:
    def rounded(state: Any, bucket: GradBucket) -> Future[Tensor]:
        own_type = bucket.buffer().dtype
        bucket.set_buffer(bucket.buffer().to(dtype))
        return hook(state, bucket).then(lambda done: done.value().to(own_type))

    return rounded


def fp16_compress_wrapper(hook: Hook) -> Hook:
    """Return a hook that gives another its bucket in float16.

    >>> hooks = dist.algorithms.ddp_comm_hooks.default_hooks
    >>> callable(hooks.fp16_compress_wrapper(hooks.allreduce_hook))
    True
    """
    return _rounding(hook, dtypes.float16)


def bf16_compress_wrapper(hook: Hook) -> Hook:
    """Return a hook that gives another its bucket in bfloat16.

    >>> hooks = dist.algorithms.ddp_comm_hooks.default_hooks
    >>> callable(hooks.bf16_compress_wrapper(hooks.allreduce_hook))
    True
    """
    return _rounding(hook, dtypes.bfloat16)


def fp16_compress_hook(process_group: Group, bucket: GradBucket) -> Future[Tensor]:
    """Do `allreduce_hook` in float16.

    >>> hooks = dist.algorithms.ddp_comm_hooks.default_hooks
    >>> hooks.fp16_compress_hook(None, dist.GradBucket(0, rushlight.ones(1) / 3, [], True)).wait()
    tensor([0.3333])
    """
    return fp16_compress_wrapper(allreduce_hook)(process_group, bucket)


def bf16_compress_hook(process_group: Group, bucket: GradBucket) -> Future[Tensor]:
    """Do `allreduce_hook` in bfloat16.

    >>> hooks = dist.algorithms.ddp_comm_hooks.default_hooks
    >>> hooks.bf16_compress_hook(None, dist.GradBucket(0, rushlight.ones(1) / 3, [], True)).wait()
    tensor([0.3340])
    """
    return bf16_compress_wrapper(allreduce_hook)(process_group, bucket)
