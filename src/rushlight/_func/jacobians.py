"""Whole Jacobians, from one batched pass in either mode."""

from __future__ import annotations

import functools
from itertools import accumulate
from typing import Any

from .._batching.levels import Level
from .._batching.unwrapping import levels_of
from .._core import trees
from .._dispatch import op
from .._ops.shaping import cat
from .._prims import Tensor, cast, positions
from .arguments import Argnums, Function, chosen, tensors_of
from .forward import pushed
from .mapping import check_randomness
from .reverse import Reverse, check_outputs


@op(is_differentiable=False, mixes_devices=True)
def _unit_vectors(like: Tensor, first: int, count: int) -> Tensor:
    """Return tensors like one, which each have a 1 at the next position, if that is inside it."""
    spec = like._spec
    is_one = (positions(count) + first).view(count, 1) == positions(spec.numel)
    return cast(is_one, spec.dtype).view(count, *spec.shape)


def basis(tensors: list[Tensor], start: int = 0, stop: int | None = None) -> list[Tensor]:
    """Return some rows of the identity matrix for all the tensors' elements, cut up as they are."""
    *firsts, total = accumulate([each._spec.numel for each in tensors], initial=0)
    count = (total if stop is None else stop) - start
    return [
        _unit_vectors(x, start - first, count) for x, first in zip(tensors, firsts, strict=True)
    ]


def blocks(rows: Tensor, tensors: list[Tensor], dim: int) -> list[Tensor]:
    """Cut up a first dimension that follows a `basis`, and put each tensor's shape at one end."""
    rows = rows.movedim(0, dim) if dim else rows
    pieces = rows.split([x._spec.numel for x in tensors], dim) if len(tensors) > 1 else [rows]
    shape = rows._spec.shape
    before, after = (shape[:-1], ()) if dim else ((), shape[1:])
    pairs = zip(pieces, tensors, strict=True)
    return [piece.reshape(before + tensor._spec.shape + after) for piece, tensor in pairs]


def _check_real(name: str, what: str, tensors: list[Tensor]) -> None:
    for number, each in enumerate(tensors):
        if each._spec.dtype.is_complex:
            raise RuntimeError(
                f"{name}: Expected all {what} to be real but received complex tensor at flattened "
                f"{what[:-1]} idx: {number}"
            )


def _rows(run: Reverse, start: int, stop: int, is_batched: bool) -> list[Tensor]:
    units = basis(run.outputs, start, stop)
    if not is_batched:
        return [grad[None] for grad in run.pull([each[0] for each in units], True, None)]
    with Level(stop - start) as level:
        return [level.leave(grad) for grad in run.pull([*map(level.enter, units)], True, None)]


def jacrev(
    func: Function, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Function:
    """Make a function into its Jacobian, by reverse mode, which suits few outputs.

    For each output and input there is a tensor with the dimensions of one and then the other.
    `argnums` and `has_aux` are as for `grad`. With `chunk_size`, it finds so many rows at a time.

    >>> rushlight.func.jacrev(rushlight.square)(rushlight.tensor([1.0, 2.0]))
    tensor([[2., 0.],
            [0., 4.]])
    """
    if not (chunk_size is None or chunk_size > 0):
        raise ValueError("jacrev: `chunk_size` should be greater than 0.")

    @functools.wraps(func, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        run = Reverse("jacrev", *chosen(func, argnums, args, kwargs), has_aux)
        check_outputs("jacrev", run.outputs)
        _check_real("jacrev", "inputs", run.inputs)
        _check_real("jacrev", "outputs", run.outputs)
        total = sum([each._spec.numel for each in run.outputs])
        if chunk_size is None or not total:
            rows = _rows(run, 0, total, True)
        else:
            starts = range(0, total, chunk_size)
            chunks = [_rows(run, n, min(n + chunk_size, total), chunk_size > 1) for n in starts]
            rows = [cat(pieces) for pieces in zip(*chunks, strict=True)]
        by_output = zip(*[blocks(each, run.outputs, 0) for each in rows], strict=True)
        found = run.output_structure.unflatten(map(run.input_structure.unflatten, by_output))
        return (found, run.aux) if has_aux else found

    return jacobian


def jacfwd(
    func: Function, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    """Do `jacrev` by forward mode, which suits few inputs. `randomness` is as for `vmap`.

    >>> rushlight.func.jacfwd(lambda x: x * rushlight.arange(3))(rushlight.tensor(5.0))
    tensor([0., 1., 2.])
    """
    check_randomness(randomness)

    @functools.wraps(func, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        function, primal = chosen(func, argnums, args, kwargs)
        inputs, structure = tensors_of("jacfwd", "the inputs", primal)
        _check_real("jacfwd", "inputs", inputs)
        units = basis(inputs)
        with Level(len(units[0]), randomness) as level:
            tangents = [level.enter(each) for each in units]
            output, found, aux = pushed("jacfwd", function, primal, tangents, has_aux, False)
            columns = [level.leave(each) for each in found]
            aux = trees.mapped(lambda x: level.leave(x)[0] if level in levels_of(x) else x, aux)
        _check_real("jacfwd", "outputs", columns)
        by_output = [structure.unflatten(blocks(each, inputs, -1)) for each in columns]
        whole = trees.flatten(output)[1].unflatten(by_output)
        return (whole, aux) if has_aux else whole

    return jacobian


def hessian(func: Function, argnums: Argnums = 0) -> Function:
    """Make a function into its second derivatives, which are `jacfwd` of its `jacrev`.

    >>> rushlight.func.hessian(lambda x: x.prod())(rushlight.tensor([2.0, 3.0]))
    tensor([[0., 1.],
            [1., 0.]])
    """
    return jacfwd(jacrev(func, argnums), argnums)
