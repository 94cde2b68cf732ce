"""One call of a user's `Function`, as a node of the graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._batching.batcher import scope_of
from .._core import layout
from .._history import attaching, edges, recorder
from .._history.nodes import Node
from .._lazy.base import TensorBase
from .._lazy.state import Context
from .._ops.creation.fills import zeros
from .._prims import Tensor, alias, device_of
from . import engine, faces, owning
from .pulling import fit


class FunctionNode(Node):
    """Its edges are for the tensors among the arguments, which are at `places`."""

    def __init__(self, function: Any, args: tuple[Any, ...]) -> None:
        self.function, self.face_class = function, function._backward_cls
        self.name, self.edges, self.outputs = self.face_class.__name__, [], []
        self.argument_count, self.materializes, self.is_pushing = len(args), True, False
        self.places: list[int] = []
        self.shapes: list[Any] = []
        self.homes: list[Any] = []
        for place, each in enumerate(args):
            if isinstance(each, TensorBase):
                tensor = each
                self.places.append(place)
                self.shapes.append(tensor._spec)
                self.homes.append(tensor._storage.value.device.name)
        # What `forward` tells its context.
        self.saved: Any = ()
        self.saved_for_forward: tuple[Any, ...] = ()
        self.dirty: tuple[Any, ...] = ()
        self.undifferentiated: tuple[Any, ...] = ()
        self._saved_edges: list[Any] = []  # Each one's node and output. None stands for this node.
        self._counters: list[Any] = []
        self._versions: list[int] = []
        self._unpack: Any = None

    def run(
        self,
        context: Context,
        forward: Callable[..., Any],
        has_setup: bool,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        """Call `forward`, and give its results their history."""
        inputs, ctx, needs = [args[place] for place in self.places], faces.face_of(self), []
        outputs: list[int] = []
        sources = attaching.sources_of(context, inputs, outputs)
        for each in args:
            needs.append(isinstance(each, TensorBase) and edges.requires_grad(each))  # type: ignore[arg-type]
        ctx.needs_input_grad = tuple(needs)
        was_enabled, levels = context.is_grad_enabled, context.levels
        try:
            context.is_grad_enabled, context.levels = False, ()
            result = forward(*args, **kwargs) if has_setup else forward(ctx, *args, **kwargs)
            if has_setup:
                self.function.setup_context(ctx, args, result)
        finally:
            context.is_grad_enabled, context.levels = was_enabled, levels
        results = list(result) if isinstance(result, tuple) else [result]
        if sources is not None:
            self.link(sources, outputs, scope_of(inputs + results) if context.batches else ())
            attaching.note_origin(self, True)
        self._take_results(context, results, inputs, sources is not None)
        return tuple.__new__(type(result), results) if isinstance(result, tuple) else results[0]

    def _take_results(
        self, context: Context, results: list[Any], inputs: list[Any], is_followed: bool
    ) -> None:
        for each in self.dirty:
            if not _is_among(each, results):
                raise RuntimeError("Some elements marked as dirty during forward were not returned")
        specs, devices = [None] * len(results), [None] * len(results)
        written: dict[int, int] = {}  # The outputs that were changed in place, by their `id`.
        for number, each in enumerate(results):
            if not isinstance(each, TensorBase):
                continue
            tensor: Any = each
            specs[number], devices[number] = tensor._spec, tensor._storage.value.device
            is_tracked = is_followed and recorder.is_inexact(tensor._spec.dtype)
            is_tracked = is_tracked and not _is_among(tensor, self.undifferentiated)
            if not _is_among(tensor, self.dirty):
                results[number] = self._as_output(tensor, number if is_tracked else -1, inputs)
                continue
            edges.count_write(tensor)
            if is_tracked:
                edges.check_writable(tensor)
                written[id(tensor)] = number
        self.specs, self.devices = tuple(specs), tuple(devices)  # type: ignore[arg-type]
        if is_followed and context.levels:
            edges.finish(context, self, context.is_grad_enabled)
        self.dirty = self.undifferentiated = self.saved_for_forward = ()
        for number in written.values():
            edges.note_write(results[number], self, number)
        if is_followed and self.saved:
            self._keep(context, written)

    def _as_output(self, tensor: Tensor, number: int, inputs: list[Any]) -> Tensor:
        """Make it this output or, with -1, one with no history. An input is left as it is."""
        is_input = _is_among(tensor, inputs)
        if is_input or edges.node_of(tensor) is not None:
            given, tensor = tensor, alias(tensor, type(tensor))
            if is_input and not _is_among(given, self.undifferentiated):
                edges.mark_view(tensor, given)
        if number < 0:
            return tensor
        tensor._node, tensor._output, base = self, number, tensor._base
        if base is not None and _is_among(base, inputs + [each._base for each in inputs]):
            tensor._bar, tensor._seen = edges.MADE_BY_FUNCTION, edges.age_of(tensor)
        else:
            tensor._base = None
        return tensor

    def _keep(self, context: Context, written: dict[int, int]) -> None:
        """Note the saved tensors' versions and histories, and hold none that holds this node."""
        saved = list(self.saved)
        for number, tensor in enumerate(saved):
            if tensor is None:
                self._saved_edges.append(None)
                self._counters.append(None)
                self._versions.append(0)
                continue
            node, counter = edges.node_of(tensor), attaching.counter_for(tensor)
            is_own = node is self or id(tensor) in written
            if is_own:
                self._saved_edges.append((None, written.get(id(tensor), tensor._output)))
            else:
                self._saved_edges.append(None if node is None else (node, tensor._output))
            self._counters.append(counter)
            self._versions.append(counter.version)
            if is_own or (tensor._base is not None and tensor._base._node is self):
                saved[number] = alias(tensor, type(tensor))
        self.saved = saved
        if context.saved_hooks is not None:
            self.saved, self._unpack = context.saved_hooks.pack_all(saved)
            self._counters = []

    def saved_tensors(self) -> tuple[Any, ...]:
        if self.is_pushing:
            return self.saved_for_forward
        engine.check_versions(self, self.saved, self._counters, self._versions)
        saved = [each if self._unpack is None else self._unpack(each) for each in self.saved]
        for number, edge in enumerate(self._saved_edges):
            if edge is not None and saved[number]._node is not (node := edge[0] or self):
                saved[number] = twin = alias(saved[number], type(saved[number]))
                twin._node, twin._output = node, edge[1]
        return tuple(saved)

    def release(self) -> None:
        if self.saved:
            self.saved, self._saved_edges, self._counters = None, [], []

    def pull(self, grads: list[Any], needs: tuple[bool, ...]) -> list[Any]:
        for number, spec in enumerate(self.specs):
            if grads[number] is not None:
                owning.make_own(grads, number, spec)
            elif self.materializes and spec is not None:
                grads[number] = zeros(
                    spec.shape, dtype=spec.dtype, device=self.devices[number].name
                )
        found = self.function._backward_or_vjp()(faces.face_of(self), *grads)
        found = list(found) if isinstance(found, (tuple, list)) else [found]
        count = self.argument_count
        if len(found) < count or True in [each is not None for each in found[count:]]:
            raise RuntimeError(
                f"function {self.name} returned an incorrect number of gradients (expected "
                f"{count}, got {len(found)})"
            )
        for place, grad in enumerate(found):
            if grad is not None and place not in self.places:
                raise RuntimeError(
                    f"function {self.name} returned a gradient different than None at position "
                    f"{place + 1}, but the corresponding forward input was not a Variable"
                )
        return [
            self._checked(found[at], n) if needs[n] else None for n, at in enumerate(self.places)
        ]

    def _checked(self, grad: Any, number: int) -> Any:
        spec = self.shapes[number]
        if grad is not None and not isinstance(grad, Tensor):
            raise RuntimeError(
                f"{self.name}: expected a tensor or None, but got {type(grad).__name__}"
            )
        if grad is not None and grad._spec.shape and device_of(grad) is not self.homes[number]:
            raise RuntimeError(
                f"Function {self.name} returned an invalid gradient at index {number} - expected "
                f"device {self.homes[number]} but got {device_of(grad)}"
            )
        if grad is None or grad._spec.shape == spec.shape:
            return grad
        if layout.broadcast_pair(grad._spec.shape, spec.shape) != grad._spec.shape:
            raise RuntimeError(
                f"Function {self.name} returned an invalid gradient at index {number} - got "
                f"{list(grad._spec.shape)} but expected shape compatible with {list(spec.shape)}"
            )
        return fit(grad, spec, None)

    def push(self, tangents: list[Any]) -> list[Any]:
        given: list[Any] = [None] * self.argument_count
        for number, (place, spec) in enumerate(zip(self.places, self.shapes, strict=True)):
            given[place] = tangents[number]
            if given[place] is None and self.materializes:
                given[place] = zeros(spec.shape, dtype=spec.dtype, device=self.homes[number])
        try:
            self.is_pushing = True
            found = self.function.jvp(faces.face_of(self), *given)
        finally:
            self.is_pushing = False
        found = list(found) if isinstance(found, tuple | list) else [found]
        if len(found) != len(self.specs):
            raise RuntimeError(
                f"the jvp of {self.function.__name__} returned an invalid number of forward "
                f"gradients (expected {len(self.specs)}, got {len(found)})"
            )
        for number, (tangent, spec) in enumerate(zip(found, self.specs, strict=True)):
            if tangent is None or spec is None or not recorder.is_inexact(spec.dtype):
                found[number] = None
            elif not isinstance(tangent, Tensor) or tangent._spec.shape != spec.shape:
                raise RuntimeError(
                    f"the jvp of {self.function.__name__} must return None or a tensor of shape "
                    f"{list(spec.shape)} for output {number}"
                )
            else:
                found[number] = tangent.to(spec.dtype)
        return found


def _is_among(thing: Any, things: Any) -> bool:
    for each in things:  # noqa: SIM110 (a generator would slow every call)
        if each is thing:
            return True
    return False
