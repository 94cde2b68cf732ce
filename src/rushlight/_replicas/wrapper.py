"""`DistributedDataParallel`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from .._autograd.modes import is_grad_enabled
from .._core import trees
from .._distributed.futures import Future
from .._distributed.groups import Group, ProcessGroup, resolved
from .._distributed.reductions import ReduceOp, start_all_reduce
from .._modules.module import Module
from .._modules.uninitialized import is_lazy
from .._ops.creation import tensor as tensor_from
from .._tensor import Tensor
from .copying import BROADCAST_BYTES, broadcast_all, sync_module_states, unignored
from .joining import Join, Joinable, JoinHook
from .reducer import GradBucket, Reducer

_NAME = "DistributedDataParallel"
_BUCKET_MEGABYTES = 25
# What a rank in a `Join` is about to do.
_ACTIVE, _BUFFERS, _GRADIENTS = 1, 2, 4


class DistributedDataParallel(Module, Joinable):
    """Holds a `module` that each rank has a copy of, and keeps the copies the same.

    They start as rank 0's, whose buffers are sent again before each forward pass. A backward pass
    ends by averaging the gradients over the ranks, in buckets of `bucket_cap_mb`. Unused parameters
    are always found, so `find_unused_parameters` and the other hints change nothing.

    >>> model = rushlight.nn.parallel.DistributedDataParallel(rushlight.nn.Linear(2, 1))
    >>> model(rushlight.ones(2)).backward()
    >>> model.module.weight.grad
    tensor([[1., 1.]])
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: Group = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        delay_all_reduce_named_params: object = None,
        param_to_hook_all_reduce: object = None,
        mixed_precision: object = None,
        device_mesh: object = None,
        skip_all_reduce_unused_params: bool = False,
        bucket_cap_mb_list: Sequence[float] | None = None,
        batched_grad_copy: bool = False,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        super().__init__()
        if mixed_precision is not None or device_mesh is not None:
            raise NotImplementedError(f"{_NAME} takes no mixed_precision or device_mesh")
        self.process_group, self.module, self.dim = resolved(process_group), module, dim
        self.parameters_to_ignore = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        self.find_unused_parameters, self.static_graph = find_unused_parameters, static_graph
        self.gradient_as_bucket_view = gradient_as_bucket_view
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        is_wanted = broadcast_buffers is None or bool(broadcast_buffers)
        self.broadcast_buffers = is_wanted if forward_sync_buffers is None else forward_sync_buffers
        sizes = bucket_cap_mb_list or [
            _BUCKET_MEGABYTES if bucket_cap_mb is None else bucket_cap_mb
        ]
        self.bucket_bytes_cap_list = [int(size * 2**20) for size in sizes]
        self.bucket_bytes_cap = self.bucket_bytes_cap_list[-1]
        self._place_(device_ids, output_device)
        self._divides_by_all_ranks = True
        if init_sync:
            self._copy_from_(0, is_wanted)
        self._attach_()

    @property
    def forward_sync_buffers(self) -> bool:
        """Whether rank 0's buffers are sent before each forward pass.

        >>> model = rushlight.nn.parallel.DistributedDataParallel(rushlight.nn.Linear(2, 1))
        >>> model.forward_sync_buffers
        True
        """
        return self.broadcast_buffers

    @forward_sync_buffers.setter
    def forward_sync_buffers(self, is_wanted: bool) -> None:
        self.broadcast_buffers = is_wanted

    def _trained_(self) -> list[Tensor]:
        named = unignored(self.module.named_parameters(), self.parameters_to_ignore)
        return [parameter for parameter in named.values() if parameter.requires_grad]

    def _place_(self, device_ids: Sequence[Any] | None, output_device: Any) -> None:
        if not (trained := self._trained_()):
            raise RuntimeError(
                f"{_NAME} is not needed when a module doesn't have any parameter that requires a "
                "gradient."
            )
        if any(map(is_lazy, trained)):
            raise RuntimeError(f"{_NAME}: run a forward pass first, to make the lazy parameters")
        self.device = trained[0].device
        self.device_type = self.device.type
        if device_ids and (len(device_ids) > 1 or self.device_type == "cpu"):
            raise ValueError(
                f"{_NAME}: device_ids is {device_ids}, but may only name the GPU that the module "
                f"is on, and that is on {self.device}"
            )
        self.device_ids, self.output_device = list(device_ids or ()) or None, output_device

    def _attach_(self) -> Reducer:
        self.reducer = Reducer(self._trained_(), self.process_group, self.bucket_bytes_cap_list)
        return self.reducer

    # `load` calls no `__setstate__`, so what it has rebuilt gets these two at their first use.
    reducer = cached_property(_attach_)
    process_group = cached_property(lambda self: resolved())

    def _copy_from_(self, root: int, with_buffers: bool) -> None:
        group, ignored = self.process_group, self.parameters_to_ignore
        sync_module_states(self.module, group, BROADCAST_BYTES, root, ignored, with_buffers)

    def _send_buffers_(self, root: int) -> None:
        buffers = unignored(self.module.named_buffers(), self.parameters_to_ignore)
        broadcast_all(f"{_NAME}'s buffers", buffers.values(), root, self.process_group)

    def _plans_(self, own: int) -> list[int]:
        """Tell the ranks of a `Join` what this one is about to do, and return what each said."""
        group = self.process_group
        plans = tensor_from([own * (n == group.rank()) for n in range(group.size())], device="cpu")
        start_all_reduce(f"{_NAME}'s plans", [plans], ReduceOp.SUM, group).wait()
        return plans.tolist()  # type: ignore[no-any-return]

    def _begin_turn_(self, own: int) -> int:
        """Do what comes before a forward pass, and return the plan of the first active rank."""
        plans = [own] * self.process_group.size()
        if self._join is not None or not own:
            plans = self._plans_(own)
        active = [rank for rank, plan in enumerate(plans) if plan]
        self.reducer.divisor = len(plans if self._divides_by_all_ranks else active)
        if plans[active[0]] & _BUFFERS:
            self._send_buffers_(active[0])
        return plans[active[0]]

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        Join.notify_join_context(self)
        sends_buffers = self.broadcast_buffers and self.require_forward_param_sync
        is_synced = is_grad_enabled() and self.require_backward_grad_sync
        self._begin_turn_(_ACTIVE | _BUFFERS * sends_buffers | _GRADIENTS * is_synced)
        if self.device_ids:
            inputs, kwargs = trees.mapped(self._moved_, (inputs, kwargs))
        output = self.module(*inputs, **kwargs)
        # The module may have changed the setting meanwhile, as Lightning's do.
        self.require_forward_param_sync = is_grad_enabled() and self.require_backward_grad_sync
        if self.require_forward_param_sync:
            self.reducer.prepare_for_backward()
        return output

    def _moved_(self, thing: Any) -> Any:
        return thing.to(self.device) if isinstance(thing, Tensor) else thing

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Let the gradients of the forward passes in a block add up on each rank, for a later one.

        >>> model = rushlight.nn.parallel.DistributedDataParallel(rushlight.nn.Linear(2, 1))
        >>> with model.no_sync():
        ...     model(rushlight.ones(2)).backward()
        >>> model(rushlight.ones(2)).backward()
        """
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def register_comm_hook(
        self, state: object, hook: Callable[[Any, GradBucket], Future[Any]]
    ) -> None:
        """Have `hook(state, bucket)` do the averaging. It returns a future of the new flat tensor.

        >>> model = rushlight.nn.parallel.DistributedDataParallel(rushlight.nn.Linear(2, 1))
        >>> hooks = dist.algorithms.ddp_comm_hooks.default_hooks
        >>> model.register_comm_hook(None, hooks.allreduce_hook)
        """
        if not callable(hook):
            raise TypeError("register_comm_hook: the hook must be callable")
        if self.reducer.hook is not None:
            raise RuntimeError("register_comm_hook can only be called once")
        self.reducer.hook = partial(hook, state)

    def join(
        self,
        divide_by_initial_world_size: bool = True,
        enable: bool = True,
        throw_on_early_termination: bool = False,
    ) -> Join:
        """Return a `Join` for this model. At its end, all have the weights of the last to finish.

        >>> model = rushlight.nn.parallel.DistributedDataParallel(rushlight.nn.Linear(2, 1))
        >>> with model.join():
        ...     model(rushlight.ones(2)).backward()
        """
        options = {"divide_by_initial_world_size": divide_by_initial_world_size}
        return Join([self], enable, throw_on_early_termination, **options)

    def join_hook(self, **kwargs: Any) -> JoinHook:
        self._divides_by_all_ranks = kwargs.get("divide_by_initial_world_size", True)
        return _Shadow(self)

    @property
    def join_device(self) -> Any:
        """The device of its parameters.

        >>> rushlight.nn.parallel.DistributedDataParallel(rushlight.nn.Linear(2, 1)).join_device
        device(type='cpu')
        """
        return self.device

    @property
    def join_process_group(self) -> ProcessGroup:
        """Its `process_group`.

        >>> model = rushlight.nn.parallel.DistributedDataParallel(rushlight.nn.Linear(2, 1))
        >>> model.join_process_group is dist.group.WORLD
        True
        """
        return self.process_group

    def _get_ddp_logging_data(self) -> dict[str, Any]:
        return {"rank": self.process_group.rank(), "world_size": self.process_group.size()}

    def _set_static_graph(self) -> None:
        self.static_graph = True

    @staticmethod
    def _set_params_and_buffers_to_ignore_for_model(module: Any, names: Sequence[str]) -> None:
        module._ddp_params_and_buffers_to_ignore = names

    def __getstate__(self) -> dict[str, Any]:
        if self.process_group is not resolved():
            raise RuntimeError(f"{_NAME} can be pickled or copied only with the default group")
        unsaved = ("process_group", "reducer", "_join")
        return {name: each for name, each in vars(self).items() if name not in unsaved}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({**state, "process_group": resolved()})
        self._attach_()


class _Shadow(JoinHook):
    def __init__(self, model: DistributedDataParallel) -> None:
        self._model = model

    def main_hook(self) -> None:
        if self._model._begin_turn_(0) & _GRADIENTS:
            self._model.reducer.reduce(has_joined=True)

    def post_hook(self, is_last_joiner: bool) -> None:
        model = self._model
        model._copy_from_(model._plans_(int(is_last_joiner)).index(1), model.broadcast_buffers)
        model.require_forward_param_sync = True  # The ranks' last turns may have differed.
