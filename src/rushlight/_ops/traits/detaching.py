"""Views that gradients do not flow through."""

from __future__ import annotations

from ..._dispatch import op
from ..._prims import Tensor, detached


@op(aliases=True, is_differentiable=False)
def detach(input: Tensor) -> Tensor:
    """Return a view of the whole tensor that has no history.

    >>> rushlight.ones(2, requires_grad=True).detach()
    tensor([1., 1.])
    """
    return detached(input)
