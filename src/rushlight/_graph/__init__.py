"""Tensors, the values behind them, and when work runs. Ops are written with these names."""

from .base import Tensor, as_pairs, broadcast, bytes_of, empty, over, parts, view
from .elementwise import (
    Operand,
    apply,
    as_operand,
    cast,
    clone,
    contiguous,
    copy,
    for_complex,
    result_spec,
    result_type,
)
from .entry import in_place, op, operator, resize
from .host import (
    array_of,
    delivered,
    from_array,
    is_ready,
    make_ready,
    new_array,
    quietly,
    run_routine,
)
from .places import device_of, is_on_gpu, mixes_devices, on
from .sharing import borrow, export_address, export_array
from .structured import defer_product, gather, join_parts, positions, reduce
from .transfers import assign_across, moved
from .writes import assemble, assign, check_distinct, grow, scatter

__all__ = [
    "Operand",
    "Tensor",
    "apply",
    "array_of",
    "as_operand",
    "as_pairs",
    "assemble",
    "assign",
    "assign_across",
    "borrow",
    "broadcast",
    "bytes_of",
    "cast",
    "check_distinct",
    "clone",
    "contiguous",
    "copy",
    "defer_product",
    "delivered",
    "device_of",
    "empty",
    "export_address",
    "export_array",
    "for_complex",
    "from_array",
    "gather",
    "grow",
    "in_place",
    "is_on_gpu",
    "is_ready",
    "join_parts",
    "make_ready",
    "mixes_devices",
    "moved",
    "new_array",
    "on",
    "op",
    "operator",
    "over",
    "parts",
    "positions",
    "quietly",
    "reduce",
    "resize",
    "result_spec",
    "result_type",
    "run_routine",
    "scatter",
    "view",
]
