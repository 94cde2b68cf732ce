"""The derivatives of recurrent cells' steps.

Each function takes the projected inputs and hidden vectors of many steps, and the members of the
state before and after them. It works out their slopes together, so that each step is left with
little to do.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..._prims import Tensor
from ..shaping import cat

# Takes a step's rows, and the gradients of the hidden vectors and the cells that it gave. Returns
# those of its projected input, its projected hidden vectors, and the two members of its state.
Step = Callable[[slice, Tensor, Any], tuple[Tensor, Tensor, Any, Any]]
Members = Sequence[Tensor]


def of_tanh(given: Tensor, recalled: Tensor, before: Members, after: Members) -> Step:
    slopes = (1 - after[0] * after[0]).conj()
    return lambda rows, grad, _: (gates := grad * slopes[rows], gates, None, None)


def of_relu(given: Tensor, recalled: Tensor, before: Members, after: Members) -> Step:
    is_off = after[0] <= 0
    return lambda rows, grad, _: (gates := grad.masked_fill(is_off[rows], 0), gates, None, None)


def of_gru(given: Tensor, recalled: Tensor, before: Members, after: Members) -> Step:
    (*inputs, fresh), (*memories, old) = given.chunk(3, 1), recalled.chunk(3, 1)
    reset, update = ((a + b).sigmoid() for a, b in zip(inputs, memories, strict=True))
    candidate = (fresh + reset * old).tanh()
    to_candidate = (1 - update) * (1 - candidate * candidate)
    to_old = to_candidate * reset
    to_gates = to_old * old * (1 - reset), (before[0] - candidate) * update * (1 - update)

    def step(rows: slice, grad: Tensor, _: None) -> tuple[Tensor, Tensor, Tensor, None]:
        gates = [grad * each[rows] for each in to_gates]
        of_given, of_recalled = (
            cat([*gates, grad * own[rows]], 1) for own in (to_candidate, to_old)
        )
        return of_given, of_recalled, grad * update[rows], None

    return step


def of_lstm(given: Tensor, recalled: Tensor, before: Members, after: Members) -> Step:
    admit, keep, candidate, show = (given + recalled).chunk(4, 1)
    admit, keep, show = admit.sigmoid(), keep.sigmoid(), show.sigmoid()
    candidate, shown = candidate.tanh(), after[1].tanh()
    to_cells, to_show = show * (1 - shown * shown), shown * show * (1 - show)
    to_gates = (
        candidate * admit * (1 - admit),
        before[1] * keep * (1 - keep),
        admit * (1 - candidate * candidate),
    )

    def step(
        rows: slice, grad: Tensor, later: Tensor | None
    ) -> tuple[Tensor, Tensor, None, Tensor]:
        cells = grad * to_cells[rows] if later is None else grad * to_cells[rows] + later
        gates = cat([*[cells * each[rows] for each in to_gates], grad * to_show[rows]], 1)
        return gates, gates, None, cells * keep[rows]

    return step
