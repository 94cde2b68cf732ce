"""Views that show their elements conjugated or negated. The entry keeps them from ops' bodies."""

from __future__ import annotations

from typing import Any

from .._history.edges import note_write, set_node, share_node
from .._kernel.primitives import NEG
from .._lazy.base import CONJUGATED as CONJUGATED
from .._lazy.base import NEGATED as NEGATED
from .._lazy.base import Tensor
from .._lazy.state import on, untraceable
from .._prims.assembly import join_parts
from .._prims.elementwise import apply, copy, dense_spec
from .._prims.memory import rebind
from .._prims.views import parts, view_with
from .._prims.writing import assign
from .arguments import Run, mapped, tensors_in, with_each_tensor
from .schema import Schema


def with_signs(tensor: Tensor, signs: int) -> Tensor:
    """Return a view of the elements as they are stored, shown with these signs."""
    untraceable()
    result = view_with(tensor, tensor._spec)
    result._signs = signs if tensor._spec.dtype.is_complex else signs & NEGATED
    return result


def conjugated(tensor: Tensor) -> Tensor:
    """Return a view of a plain complex tensor's conjugates, for an op that `aliases` to return."""
    return with_signs(tensor, CONJUGATED)


def applied(stored: Tensor, signs: int) -> Tensor:
    """Return a copy of a tensor's stored elements, conjugated or negated."""
    spec = dense_spec(stored._spec)
    if not spec.numel:  # No op has been placed yet, and there is no operand to follow.
        with on(stored._storage.value.device):
            return copy(stored, spec)
    if not spec.dtype.is_complex:
        return copy(apply(NEG, stored), spec)
    real, imaginary = parts(stored)
    real = apply(NEG, real) if signs & NEGATED else real
    imaginary = imaginary if signs == CONJUGATED | NEGATED else apply(NEG, imaginary)
    return join_parts(real, imaginary, spec)


def resolved(tensor: Tensor) -> Tensor:
    """Return a tensor itself if it has no signs, or else a plain copy of what it shows."""
    return applied(tensor, tensor._signs) if tensor._signs else tensor


def bare(tensor: Tensor) -> Tensor:
    """Return the elements that a tensor shows, with no subclass, attributes or signs."""
    return resolved(with_signs(tensor, tensor._signs))


def frozen(tensor: Tensor) -> Tensor:
    """Do `resolved` in place of a view. A write to the copy would be lost, so it is refused."""
    plain = resolved(tensor)
    if plain is not tensor:
        plain._storage.value.is_read_only = True
    return plain


class SignedCall:
    """Runs an op on plain stand-ins. Its views keep their signs, and its writes go through."""

    def __init__(self, schema: Schema, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._args, self._kwargs = args, kwargs
        given = [*args, *kwargs.values()]
        self._first = given[0]
        self._written = set(map(id, schema.targets(args, kwargs)))
        self._signed = {id(each): each for each in tensors_in(given) if each._signs}
        # These stand in as views of their stored elements, and the others as copies.
        self._viewed = self._signed.keys() & {id(self._first)} if schema.aliases else set()
        self._stand_ins: dict[int, Tensor] = {}

    def result(self, run: Run) -> Any:
        result = self._run(run)
        for key in self._signed.keys() & self._written:
            self._write_back(self._signed[key], self._stand_ins[key])
        if self._viewed or self._written:
            return mapped(result, self._shown)
        # Arguments may share a storage, but each copy has its own, and so tells whose a view is.
        owners = {each._storage: key for key, each in self._stand_ins.items()}
        self._viewed = {owners[t._storage] for t in tensors_in([result]) if t._storage in owners}
        if not self._viewed:
            return result
        # It may hand back an argument, as `to` does, or views of several. Only a view can tell.
        copies = tensors_in([result])

        def shown(each: Tensor) -> Tensor:
            key = owners.get((first := next(copies))._storage)
            if key is None:
                return first
            # If it is copied after all, the first copy must not keep its argument's own node.
            first._node = None
            return self._view_or(each, share_node(first, each), {key})

        return mapped(self._run(run), shown)

    def _run(self, run: Run) -> Any:
        """A write that the schema does not declare would be lost on a copy, and so is refused."""
        self._stand_ins = {
            key: share_node(with_signs(each, 0) if key in self._viewed else resolved(each), each)
            for key, each in self._signed.items()
        }
        only_read = self._signed.keys() - self._viewed - self._written
        copies = [self._stand_ins[key]._storage.value for key in only_read]
        for value in copies:
            value.is_read_only = True
        result = run(
            *with_each_tensor(lambda t: self._stand_ins.get(id(t), t), self._args, self._kwargs)
        )
        for value in copies:
            value.is_read_only = False
        return result

    def _write_back(self, target: Tensor, stand_in: Tensor) -> None:
        if id(target) in self._viewed:  # It changed the view, as `t_` does.
            rebind(target, with_signs(stand_in, target._signs))
        elif stand_in._spec.shape == target._spec.shape:
            assign(with_signs(target, 0), applied(stand_in, target._signs))
        else:
            rebind(target, stand_in)
        if stand_in._node is not target._node:
            note = set_node if id(target) in self._viewed else note_write
            note(target, stand_in._node, stand_in._output)

    def _view_or(self, result: Tensor, otherwise: Tensor, viewed: set[int]) -> Tensor:
        """Return a result as the caller should see it, if it is a stand-in or a view of one."""
        for key, stand_in in self._stand_ins.items():
            if result is stand_in:
                return self._signed[key]
        for key in viewed:
            if result._storage is self._stand_ins[key]._storage:
                return _signed_like(result, self._signed[key])
        return otherwise

    def _shown(self, result: Tensor) -> Tensor:
        shown = self._view_or(result, result, self._viewed)
        is_copy = shown is result and id(self._first) in self._viewed
        return share_node(resolved(_signed_like(result, self._first)), result) if is_copy else shown


def _signed_like(result: Tensor, given: Tensor) -> Tensor:
    if result._spec.dtype is not given._spec.dtype:
        raise RuntimeError(
            "a conjugated or negated view cannot be viewed as another type; call resolve_conj() or "
            "resolve_neg() first"
        )
    return share_node(with_signs(result, result._signs ^ given._signs), result)
