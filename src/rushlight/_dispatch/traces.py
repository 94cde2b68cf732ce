"""The prims that an op called for one signature, which later calls run without the op's Python."""

from __future__ import annotations

from typing import Any

from .._core.settings import settings
from .._lazy.device import DeviceInterface, Shortcut
from .._prims.calls import Call

_REPLAYS_TO_SHORTEN = 128  # It is tried again at each doubling.


class Instruction:
    """`sources` and `target` number registers. A call with several results has a tuple of targets."""

    def __init__(self, call: Call, sources: tuple[int, ...], target: Any) -> None:
        self.call, self.sources, self.target = call, sources, target
        # What the op dropped next. A plan depends on which values are held, so a replay does too.
        self.dropped: list[int] = []


class Trace:
    """The first registers hold the op's tensors, and `rest` is what the others start with.

    `outline` is the result: a register, None, or a class of sequence and its members' outlines.
    `twins` are the arguments that were one tensor, and so must be again.
    """

    def __init__(
        self,
        instructions: list[Instruction],
        rest: list[Any],
        outline: Any,
        twins: list[tuple[int, int]],
    ) -> None:
        self.instructions, self.rest, self.twins = instructions, rest, twins
        self._outline = outline
        self.program: Any = None  # If gradients were being recorded, for how to find them.
        self._replays = 0
        self._shortcut: Shortcut | None = None
        self._short_outline: Any = None
        self._only: Call | None = None  # If it is one call, of all the registers but its result's.
        if len(instructions) == 1:
            only = instructions[0]
            if only.target == outline and only.sources == tuple(range(outline or 0)):
                self._only, self._constants = only.call, rest[:-1]

    def suits(self, tensors: list[Any]) -> bool:
        for first, second in self.twins:  # noqa: SIM110 (a generator would slow every op)
            if tensors[first] is not tensors[second]:
                return False
        return True

    def replay(self, device: DeviceInterface, registers: list[Any]) -> Any:
        """Run on a list of the op's tensors, which is used up."""
        if self._shortcut is not None:
            if self._shortcut.run(registers):
                outline = self._short_outline
                return registers[outline] if type(outline) is int else _filled(outline, registers)
        else:
            count = self._replays = self._replays + 1
            if not count & (count - 1) and (count >= _REPLAYS_TO_SHORTEN or not settings.warm_up):
                self._shorten(device, registers)
        if self._only is not None:
            return self._only.run(registers + self._constants if self._constants else registers)
        registers += self.rest
        for instruction in self.instructions:
            target = instruction.target
            if type(target) is int:
                registers[target] = instruction.call.run(
                    [registers[n] for n in instruction.sources]
                )
            else:
                _spread(
                    instruction.call.run([registers[n] for n in instruction.sources]),
                    target,
                    registers,
                )
            for number in instruction.dropped:
                registers[number] = None
        return _filled(self._outline, registers)

    def _shorten(self, device: DeviceInterface, tensors: list[Any]) -> None:
        shortcut = device.shortcut(self, tensors, registers_in(self._outline))
        if shortcut is not None:
            self._short_outline = _renumbered(self._outline, shortcut.places)
            self._shortcut = shortcut


def registers_in(outline: Any) -> list[int]:
    if type(outline) is not tuple:
        return [] if outline is None else [outline]
    return [number for each in outline[1] for number in registers_in(each)]


def _renumbered(outline: Any, places: dict[int, int]) -> Any:
    if type(outline) is not tuple:
        return places.get(outline)
    return outline[0], [_renumbered(each, places) for each in outline[1]]


def _spread(results: Any, targets: tuple[int, ...], registers: list[Any]) -> None:
    for place, number in enumerate(targets):
        registers[number] = results[place]


def _filled(outline: Any, registers: list[Any]) -> Any:
    if type(outline) is int:
        return registers[outline]
    if outline is None:
        return None
    members = [_filled(each, registers) for each in outline[1]]
    return members if outline[0] is list else tuple.__new__(outline[0], members)
