"""Ops that users give their own derivatives."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from .._batching.batcher import scope_of
from .._core import layout
from .._history import attaching, edges, nodes
from .._history.recorder import is_inexact
from .._lazy.state import Context, calling_stack, current, graph
from .._ops.creation.fills import zeros
from .._prims import Tensor, alias, device_of
from . import batched_functions, engine, faces, owning
from .modes import no_grad
from .pulling import fit


class FunctionNode(nodes.Node):
    """Its edges are for the tensors among the arguments, which are at `places`."""

    def __init__(self, function: type[Function], args: tuple[Any, ...]) -> None:
        self.function, self.name = function, f"{function.__name__}Backward"
        self.face_class = function._backward_cls
        self.places = [place for place, each in enumerate(args) if isinstance(each, Tensor)]
        self.shapes = [args[place]._spec for place in self.places]
        self.homes = [device_of(args[place]) for place in self.places]
        self.argument_count, self.materializes = len(args), True
        self.saved: Any = ()
        self.saved_for_forward: tuple[Any, ...] = ()
        self.is_pushing = False
        self.saved_edges: list[Any] = []  # Each one's node and output. None stands for this node.
        self.counters: list[Any] = []
        self.versions: list[int] = []
        self.unpack: Any = None
        self.dirty: tuple[Any, ...] = ()
        self.undifferentiated: tuple[Any, ...] = ()
        self.edges, self.outputs = [], []

    def pull(self, grads: list[Any], needs: tuple[bool, ...]) -> list[Any]:
        for number, (spec, device) in enumerate(zip(self.specs, self.devices, strict=True)):
            if grads[number] is not None:
                owning.make_own(grads, number, spec)
            elif self.materializes and spec is not None:
                grads[number] = zeros(spec.shape, dtype=spec.dtype, device=device.name)
        found = self.function._backward()(faces.face_of(self), *grads)
        found = list(found) if isinstance(found, tuple | list) else [found]
        count = self.argument_count
        if len(found) < count or any([each is not None for each in found[count:]]):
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
            if tangent is None or spec is None or not is_inexact(spec.dtype):
                found[number] = None
            elif not isinstance(tangent, Tensor) or tangent._spec.shape != spec.shape:
                raise RuntimeError(
                    f"the jvp of {self.function.__name__} must return None or a tensor of shape "
                    f"{list(spec.shape)} for output {number}"
                )
            else:
                found[number] = tangent.to(spec.dtype)
        return found

    def _checked(self, grad: Any, number: int) -> Any:
        spec = self.shapes[number]
        if not isinstance(grad, Tensor | None):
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

    def release(self) -> None:
        if self.saved:
            self.saved, self.saved_edges, self.counters = None, [], []

    def keep(self, context: Context, written: dict[int, int]) -> None:
        """Note the versions and the histories of the saved tensors, once the outputs have theirs.

        `written` has the outputs that were changed in place, by their `id`.
        """
        saved = list(self.saved)
        for number, tensor in enumerate(saved):
            node = None if tensor is None else edges.node_of(tensor)
            is_own = node is self or id(tensor) in written
            output = node and written.get(id(tensor), tensor._output)
            self.saved_edges.append(node and (None if is_own else node, output))
            self.counters.append(None if tensor is None else attaching.counter_for(tensor))
            self.versions.append(0 if tensor is None else self.counters[-1].version)
            if is_own:
                saved[number] = alias(tensor, type(tensor))
        self.saved = saved
        if context.saved_hooks is not None:
            self.saved, self.unpack = context.saved_hooks.pack_all(saved)
            self.counters = []

    def saved_tensors(self) -> tuple[Any, ...]:
        if self.is_pushing:
            return self.saved_for_forward
        engine.check_versions(self, self.saved, self.counters, self.versions)
        saved = [each if self.unpack is None else self.unpack(each) for each in self.saved]
        for number, edge in enumerate(self.saved_edges):
            if edge is not None and saved[number]._node is not (node := edge[0] or self):
                saved[number] = twin = alias(saved[number], type(saved[number]))
                twin._node, twin._output = node, edge[1]
        return tuple(saved)


class FunctionCtx(faces.Node):
    """What `Function.forward` leaves notes in for `backward`. It takes any attributes.

    >>> class Square(rushlight.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         print(ctx.needs_input_grad)
    ...         return x * x
    >>> y = Square.apply(rushlight.ones(2, requires_grad=True))
    (True,)
    """

    _node: FunctionNode
    needs_input_grad: tuple[bool, ...]

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep some tensors for `saved_tensors`, which checks that they have not been changed."""
        for number, each in enumerate(tensors):
            if not isinstance(each, Tensor | None):
                raise TypeError(
                    f"save_for_backward can only save variables, but argument {number} is of type "
                    f"{type(each).__name__}"
                )
        self._node.saved = tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep some tensors for `saved_tensors` to give to `jvp`."""
        self._node.saved_for_forward = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """What was given to `save_for_backward`."""
        return self._node.saved_tensors()

    def mark_dirty(self, *args: Tensor) -> None:
        """Say which inputs `forward` has changed in place. It must return them."""
        self._node.dirty = args

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """Say which outputs have no gradient."""
        self._node.undifferentiated = args

    def set_materialize_grads(self, value: bool) -> None:
        """Say whether `backward` gets zeros, as it does by default, or None for unused outputs."""
        self._node.materializes = value


def _unwritten(name: str, purpose: str) -> Any:
    def method(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(
            f"You must implement the {name} method for your custom autograd.Function{purpose}."
        )

    method.__name__, method.__doc__ = name, f"A subclass defines this{purpose}."
    return staticmethod(method)


class Function:
    """An op with its own derivative. A subclass defines static methods, and is called by `apply`.

    `forward` takes a context first, unless the class has a `setup_context(ctx, inputs, output)`.
    For `vmap` it needs a `vmap(info, in_dims, *args)`, or else `generate_vmap_rule = True`.

    >>> class Round(rushlight.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         return x.round()
    ...     @staticmethod
    ...     def backward(ctx, grad):
    ...         return grad
    >>> x = rushlight.tensor(0.7, requires_grad=True)
    >>> Round.apply(x).backward()
    >>> x.grad
    tensor(1.)
    """

    forward = _unwritten("forward", "")
    setup_context = _unwritten("setup_context", " to keep `forward` free of a context")
    backward = vjp = _unwritten("backward", " to use it with backward mode AD")
    jvp = _unwritten("jvp", " to use it with forward mode AD")
    generate_vmap_rule = False
    _backward_cls: type[FunctionCtx]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        names = {"__module__": cls.__module__, "_forward_cls": cls}
        cls._backward_cls = type(f"{cls.__name__}Backward", (FunctionCtx,), names)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(f"call {type(self).__name__}.apply(...), and not an instance")

    @classmethod
    def _backward(cls) -> Callable[..., Any]:
        if cls.backward is not Function.backward and cls.vjp is not Function.vjp:
            raise RuntimeError(f"{cls.__name__} must have only one of `backward` and `vjp`")
        return cls.vjp if cls.backward is Function.backward else cls.backward  # type: ignore[no-any-return]

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and give its results their history."""
        has_setup = cls.setup_context is not Function.setup_context
        if has_setup or kwargs:
            bound = inspect.signature(cls.forward).bind(*[None] * (not has_setup), *args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args[not has_setup :], bound.kwargs
        context, forward = current(), cls.forward
        if context.batches and (level := batched_functions.level_for_rule(cls, args)):
            if not (has_setup and batched_functions.is_differentiated_inside(context, level)):
                return batched_functions.by_rule(context, cls, level, args)
            forward = lambda *args: batched_functions.by_rule(context, cls, level, args)  # noqa: E731
        node = FunctionNode(cls, args)
        tensors, outputs = [args[place] for place in node.places], []
        sources = attaching.sources_of(context, tensors, outputs)
        ctx = faces.face_of(node)
        ctx.needs_input_grad = tuple([isinstance(a, Tensor) and a.requires_grad for a in args])
        outer = context.is_grad_enabled, context.levels
        try:
            context.is_grad_enabled, context.levels = False, ()
            result = forward(*args, **kwargs) if has_setup else forward(ctx, *args, **kwargs)
            if has_setup:
                cls.setup_context(ctx, args, result)
        finally:
            context.is_grad_enabled, context.levels = outer
        results = list(result) if isinstance(result, tuple) else [result]
        if any([all([tensor is not each for each in results]) for tensor in node.dirty]):
            raise RuntimeError("Some elements marked as dirty during forward were not returned")
        if sources is not None:
            node.link(sources, outputs, scope_of([*tensors, *results]) if context.batches else ())
            node.stack = calling_stack() if graph.detects_anomalies else None
        results = _with_history(context, node, results, tensors, sources is not None)
        return tuple.__new__(type(result), results) if isinstance(result, tuple) else results[0]


def _with_history(
    context: Context,
    node: FunctionNode,
    results: list[Any],
    inputs: list[Tensor],
    is_followed: bool,
) -> list[Any]:
    tensors = [each if isinstance(each, Tensor) else None for each in results]
    node.specs = tuple([None if each is None else each._spec for each in tensors])  # type: ignore[misc]
    node.devices = tuple([None if each is None else each._storage.value.device for each in tensors])
    dirty, skipped = ({id(each) for each in own} for own in (node.dirty, node.undifferentiated))
    node.dirty = node.undifferentiated = ()
    given, written = {id(each) for each in inputs}, {}
    roots = {id(each if each._base is None else each._base) for each in inputs}
    for number, tensor in enumerate(tensors):
        if tensor is None:
            continue
        is_tracked = is_followed and is_inexact(tensor._spec.dtype) and id(tensor) not in skipped
        if id(tensor) in dirty:
            edges.count_write(tensor)
            if is_tracked:
                edges.check_writable(tensor)
                written[id(tensor)] = number
            continue
        if id(tensor) in given or edges.node_of(tensor) is not None:
            results[number] = twin = alias(tensor, type(tensor))
            if id(tensor) in given and id(tensor) not in skipped:
                edges.mark_view(twin, tensor)
            tensor = twin
        if is_tracked:
            tensor._node, tensor._output = node, number
            if id(tensor._base) in roots:
                tensor._bar, tensor._seen = edges.MADE_BY_FUNCTION, edges.counter_of(tensor).version
            else:
                tensor._base = None
    if is_followed and context.levels:
        edges.finish(context, node, context.is_grad_enabled)
    node.saved_for_forward = ()
    for number in written.values():
        edges.note_write(results[number], node, number)
    if is_followed and node.saved:
        node.keep(context, written)
    return results


class _Undifferentiable(Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(ctx: Any, count: int, *tensors: Any) -> Any:
        return tensors[:count]

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        raise RuntimeError(
            "trying to differentiate twice a function that was marked with @once_differentiable"
        )


def once_differentiable(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `backward` that is not made of differentiable ops, so that a second derivative raises.

    >>> rushlight.autograd.function.once_differentiable(lambda ctx, grad: grad * 2)(None, 3)
    6
    """

    @functools.wraps(fn)
    def backward(ctx: Any, *grads: Any) -> Any:
        with no_grad():
            found = fn(ctx, *grads)
        if not current().is_grad_enabled:
            return found
        results = found if isinstance(found, tuple) else (found,)
        needed = [each for each in grads if isinstance(each, Tensor) and each.requires_grad]
        guarded = _Undifferentiable.apply(len(results), *results, *needed)
        return guarded if results is found else guarded[0]

    return backward
