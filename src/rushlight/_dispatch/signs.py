"""Views that show their elements conjugated or negated. The entry keeps them from ops' bodies."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._history.edges import note_write, set_node, share_node
from .._kernel.primitives import NEG
from .._lazy.base import CONJUGATED as CONJUGATED
from .._lazy.base import NEGATED as NEGATED
from .._lazy.base import Tensor
from .._lazy.state import untraceable
from .._prims.assembly import join_parts
from .._prims.elementwise import apply, copy, dense_spec
from .._prims.memory import rebind
from .._prims.views import parts, view_with
from .._prims.writing import assign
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
    if not spec.dtype.is_complex:
        return copy(apply(NEG, stored), spec)
    real, imaginary = parts(stored)
    real = apply(NEG, real) if signs & NEGATED else real
    imaginary = imaginary if signs == CONJUGATED | NEGATED else apply(NEG, imaginary)
    return join_parts(real, imaginary, spec)


def resolved(tensor: Tensor) -> Tensor:
    """Return a tensor itself if it has no signs, or else a plain copy of what it shows."""
    return applied(tensor, tensor._signs) if tensor._signs else tensor


def frozen(tensor: Tensor) -> Tensor:
    """Do `resolved` in place of a view. A write to the copy would be lost, so it is refused."""
    plain = resolved(tensor)
    if plain is not tensor:
        plain._storage.value.is_read_only = True
    return plain


def _mapped(thing: Any, convert: Any) -> Any:
    if isinstance(thing, Tensor):
        return convert(thing)
    if isinstance(thing, tuple | list) and any(isinstance(each, Tensor) for each in thing):
        members = [_mapped(each, convert) for each in thing]
        return members if isinstance(thing, list) else tuple.__new__(type(thing), members)
    return thing


def call_with_signs(
    schema: Schema, run: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Run an op on plain tensors. Its views keep their input's signs, and its writes go through."""
    first = next(iter((*args, *kwargs.values())))
    out = kwargs.get("out")
    written = [*(out if isinstance(out, tuple | list) else [out]), first if schema.writes else None]
    stand_ins: dict[int, tuple[Tensor, Tensor]] = {}

    def plain(tensor: Tensor) -> Tensor:
        if tensor._signs and id(tensor) not in stand_ins:
            is_viewed = schema.aliases and tensor is first
            stand_in = with_signs(tensor, 0) if is_viewed else resolved(tensor)
            stand_ins[id(tensor)] = tensor, share_node(stand_in, tensor)
        return stand_ins[id(tensor)][1] if tensor._signs else tensor

    def shown(result: Tensor) -> Tensor:
        for given, stand_in in stand_ins.values():
            if result is stand_in and (schema.aliases or any(given is each for each in written)):
                return given
        if not (schema.aliases and getattr(first, "_signs", 0)):
            return result
        if result._spec.dtype is not first._spec.dtype:
            raise RuntimeError(
                "a conjugated or negated view cannot be viewed as another type; call "
                "resolve_conj() or resolve_neg() first"
            )
        signed = with_signs(result, result._signs ^ first._signs)
        return share_node(signed if result._storage is first._storage else resolved(signed), result)

    given = [_mapped(each, plain) for each in args]
    result = run(tuple(given), {key: _mapped(each, plain) for key, each in kwargs.items()})
    for target, stand_in in stand_ins.values():
        if not any(target is each for each in written):
            continue
        if schema.aliases:  # It changed the view, as `t_` does.
            rebind(target, with_signs(stand_in, target._signs))
        elif stand_in._spec.shape == target._spec.shape:
            assign(with_signs(target, 0), applied(stand_in, target._signs))
        else:
            rebind(target, stand_in)
        if stand_in._node is not target._node:
            (set_node if schema.aliases else note_write)(target, stand_in._node, stand_in._output)
    return _mapped(result, shown)
