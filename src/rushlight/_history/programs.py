"""What one op did to the tensors that need gradients, as steps between numbered buffers.

A buffer is one of the op's tensors, a prim's result, or either of those after a write. Views are no
steps: each use of a buffer says how it was viewed.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from .._core.spec import Spec
from .._prims.calls import Call
from .._prims.derivatives import Rule
from .windows import Window, window_of

NO_HISTORY = -1


class Use(NamedTuple):
    """A view with this spec, `shift` bytes after a buffer's first element."""

    buffer: int
    base: Spec
    spec: Spec
    shift: int

    def window(self) -> Window | None:
        is_whole = self.spec is self.base and not self.shift
        return None if is_whole else window_of(self.base, self.spec, self.shift)


class Saved(int):
    """Stands for one of the tensors that were saved, by its number."""


class Step(NamedTuple):
    """`operands` and `results` are None for what needs no gradient.

    Each rule comes with the values of its parameters, in which a `Saved` stands for a tensor.
    """

    call: Call
    operands: list[Use | None]
    results: list[int | None]
    rules: list[tuple[Rule, dict[str, Any]]]
    has_several: bool


class Write(NamedTuple):
    """A write of `source` to `target`, or further on by some offsets, which gives buffer `result`."""

    target: Use
    source: Use | None
    offsets: Saved | None
    is_added: bool
    result: int


class View(NamedTuple):
    """A result that views one of the op's tensors. `base` is a spec for that with no overlap."""

    input: int
    base: Spec
    spec: Spec
    shift: int


class Program:
    """It holds no tensor, so all the calls of an op with one signature share it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.buffers: list[tuple[Spec, Any]] = []  # Each one's spec and device.
        self.inputs: list[int | None] = []  # The buffer of each of the op's tensors.
        self.steps: list[Step | Write] = []
        # What can be given a gradient. The saved tensors can, when a gradient is differentiated.
        self.outputs: list[Use] = []
        self.specs: tuple[Spec, ...] = ()
        self.devices: tuple[Any, ...] = ()
        # For each tensor that the op returns, and each that it saves: an output's number, a `View`,
        # or NO_HISTORY.
        self.results: list[Any] = []
        self.saved: list[Any] = []
        self.written: Any = NO_HISTORY  # The same for its first tensor, if it changed that.
        self.kept_result = NO_HISTORY  # The saved tensor that is that one, as the op left it.
        self.is_reused = False  # Whether it is cached, and so its backward pass is worth tracing.
