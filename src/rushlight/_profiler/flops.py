"""Counts the multiplications and additions of products, convolutions and attention."""

from __future__ import annotations

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, Self

from .._modules.global_hooks import register_module_forward_hook, register_module_forward_pre_hook
from .._modules.module import Module
from .._prims.calls import Call, Interceptor, invoke

# From the shapes of a prim's result and operands, how many products it adds up.
_PRODUCTS: dict[str, Callable[..., int]] = {
    "matmul": lambda result, a, b: math.prod(result) * a[-1],
    "int8_linear": lambda result, x, weights: math.prod(result) * x[-1],
    "convolution": lambda result, _, weight: math.prod(result) * math.prod(weight[1:]),
    "transposed_convolution": lambda _, input, weight: math.prod(input) * math.prod(weight[1:]),
    "matched_filters": lambda filters, _, output: math.prod(output) * math.prod(filters[1:]),
    "attention": lambda result, query, key, *_: (
        math.prod(result[:-1]) * key[-2] * (query[-1] + result[-1])
    ),
    "recurrence": lambda result, weight, *_: result[0] * math.prod(weight),
}


class _Counter(Interceptor):
    def __init__(self, note: Callable[[str, int], None]) -> None:
        super().__init__()
        self._note = note

    def handle(self, call: Call, operands: list[Any]) -> Any:
        if (products := _PRODUCTS.get(call.prim.name)) is None:
            return invoke(call, operands)
        shapes = [each._spec.shape for each in operands if each is not None]
        result = invoke(call, operands)
        first = result[0] if isinstance(result, tuple | list) else result
        self._note(call.prim.name, 2 * products(first._spec.shape, *shapes))
        return result


class FlopCounterMode:
    """Counts a block's floating-point operations, for each module and for all of them, as "Global".

    A backward pass counts only for "Global".

    >>> from rushlight.utils.flop_counter import FlopCounterMode
    >>> with FlopCounterMode(display=False) as counter:
    ...     _ = rushlight.nn.Linear(8, 4)(rushlight.ones(10, 8))
    >>> counter.get_total_flops()
    640
    """

    def __init__(
        self, mods: object = None, depth: int = 2, display: bool = True, custom_mapping: Any = None
    ) -> None:
        if custom_mapping:
            raise NotImplementedError("FlopCounterMode: custom_mapping names PyTorch's own ops")
        self.depth, self.display = depth, display
        self.flop_counts: dict[str, Counter[str]] = defaultdict(Counter)

    def __enter__(self) -> Self:
        self.flop_counts.clear()
        self._names: dict[Module, str] = {}
        self._running = ["Global"]
        self._undoing = undoing = contextlib.ExitStack()
        undoing.enter_context(register_module_forward_pre_hook(self._enter_module))
        undoing.enter_context(register_module_forward_hook(self._leave_module, always_call=True))
        undoing.enter_context(_Counter(self._note))
        return self

    def __exit__(self, *error: object) -> None:
        self._undoing.close()
        if self.display:
            print(self.get_table())

    def _enter_module(self, module: Module, args: object) -> None:
        if module not in self._names:
            for name, each in module.named_modules(prefix=type(module).__name__):
                self._names.setdefault(each, name)
        self._running.append(self._names[module])

    def _leave_module(self, module: Module, args: object, result: object) -> None:
        self._running.pop()

    def _note(self, name: str, flops: int) -> None:
        for module in dict.fromkeys(self._running):
            self.flop_counts[module][name] += flops

    def get_total_flops(self) -> int:
        """Return the count for the whole block.

        >>> rushlight.utils.flop_counter.FlopCounterMode().get_total_flops()
        0
        """
        return self.flop_counts["Global"].total()

    def get_flop_counts(self) -> dict[str, dict[str, int]]:
        """Return the counts of each module, by the kind of work.

        >>> rushlight.utils.flop_counter.FlopCounterMode().get_flop_counts()
        {}
        """
        return {module: dict(counts) for module, counts in self.flop_counts.items()}

    def get_table(self, depth: int | None = None) -> str:
        """Return a row for each module that is no deeper than `depth`.

        >>> print(rushlight.utils.flop_counter.FlopCounterMode().get_table())
                    FLOP  % Total  Module
                       0    0.00%  Global
        """
        whole, deepest = self.get_total_flops() or 1, depth or self.depth or math.inf
        rows = [
            f"{counts.total():16,} {counts.total() / whole:8.2%}  {module}"
            for module, counts in self.flop_counts.items()
            if module.count(".") < deepest
        ]
        return "\n".join([f"{'FLOP':>16} {'% Total':>8}  Module", *rows])
