"""How a prim says what its derivative is.

A rule is written in ops, and its parameters' names say what it needs. That is all that is saved:

| Name | Is |
| --- | --- |
| `grad` | the result's gradient; for several results a tuple, with None where there is none |
| an operand's | that tensor or number, as the prim was given it |
| `result` | the result, or the tuple of them |
| any of those and `_spec` | its spec, which costs nothing to keep |
| `needs` | whether each of the rule's operands needs its gradient |
| any other | one of the call's keywords |

It returns its operand's gradient, or a tuple if it has several. That is then summed or expanded to
the operand's shape, and converted to its type and device. None means that nothing flows back.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._lazy.base import Tensor

RESULT = -1


class Rule:
    """The gradient of the operands at `places`, or of all if there are none.

    It `reads` the operands at some places, or RESULT, and takes the `specs` of others.
    """

    def __init__(
        self, function: Callable[..., Any], places: tuple[int, ...], names: tuple[str, ...]
    ) -> None:
        self.function, self.places = function, places
        self.parameters = function.__code__.co_varnames[: function.__code__.co_argcount]
        known = {name: place for place, name in enumerate(names)} | {"result": RESULT}
        self.reads = {name: known[name] for name in self.parameters if name in known}
        specs = {f"{name}_spec": place for name, place in known.items()}
        self.specs = {name: specs[name] for name in self.parameters if name in specs}


def zero(grad: Tensor) -> Tensor:
    """The rule for an operand that small changes to do not change the result."""
    return grad.new_zeros(())
