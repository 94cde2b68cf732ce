"""What one op did to the tensors that need gradients, as steps between numbered buffers.

A buffer is one of the op's tensors, a prim's result, or either of those after a write. Views are no
steps: each use of a buffer says how it was viewed.
"""

from __future__ import annotations

from typing import Any

from .._core.spec import Spec
from .._prims.calls import Call
from .._prims.derivatives import Rule
from .windows import Window, window_of

NO_HISTORY = NO_INPUT = -1


class Use:
    """A view with this spec, `shift` bytes after the first element of a buffer of spec `base`."""

    __slots__ = ("base", "buffer", "shift", "spec")

    def __init__(self, buffer: int, base: Spec, spec: Spec, shift: int) -> None:
        self.buffer, self.base, self.spec, self.shift = buffer, base, spec, shift

    def is_whole(self) -> bool:
        return self.spec is self.base and not self.shift

    def window(self) -> Window | None:
        return None if self.is_whole() else window_of(self.base, self.spec, self.shift)


class View:
    """A result that views one of the op's tensors. `base` is a spec for that with no overlap."""

    __slots__ = ("base", "input", "shift", "spec")

    def __init__(self, input: int, base: Spec, spec: Spec, shift: int) -> None:
        self.input, self.base, self.spec, self.shift = input, base, spec, shift


class Saved:
    """Stands for a tensor that was saved, which may be a view of one of the op's own."""

    __slots__ = ("input", "number", "use")

    def __init__(self, number: int, input: int, use: Use | None) -> None:
        self.number, self.input, self.use = number, input, use


class Step:
    """A call of a prim. `operands` and `results` are None for what needs no gradient.

    Each rule comes with the values of its parameters, which refer to all that is `saved`.
    """

    __slots__ = ("call", "has_several", "operands", "results", "rules", "saved")

    def __init__(
        self, call: Call, operands: list[Any], results: list[Any], has_several: bool
    ) -> None:
        self.call, self.operands, self.results = call, operands, results
        self.has_several = has_several
        self.rules: list[tuple[Rule, dict[str, Any]]] = []
        self.saved: list[Saved] = []


class Write(Step):
    """Its operands are a target and a source. A scatter saves its offsets, and may add."""

    __slots__ = ("is_added",)
    is_added: bool


class Program:
    """It holds no tensor, so all the calls of an op with one signature share it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.buffers: list[tuple[Spec, Any]] = []  # Each one's spec and device.
        self.inputs: list[Any] = []  # The buffer of each of the op's tensors, or None.
        self.unused: list[int] = []  # The tensors with a history that no output depends on.
        self.steps: list[Step] = []
        # What can be given a gradient. The saved tensors can, when a gradient is differentiated.
        self.outputs: list[Any] = []
        self.specs: tuple[Spec, ...] = ()
        self.devices: tuple[Any, ...] = ()
        # For each tensor that the op returns, and each that it saves: an output's number, a `View`,
        # or NO_HISTORY.
        self.results: list[Any] = []
        self.saved: list[Any] = []
        self.written: Any = NO_HISTORY  # The same for its first tensor, if it changed that.
        self.saved_inputs: list[int] = []  # Which tensor each saved one views, or NO_INPUT.
        self.is_reused = False  # Whether it is cached, and so its backward pass is worth tracing.
        self.has_second_pass = True  # If not, a backward pass frees what its node has saved.
        self.is_one_write = False  # If so, its gradient can be worked out in place.
        self.is_small = True  # Whether its gradients will be worked out with no planned kernel.
