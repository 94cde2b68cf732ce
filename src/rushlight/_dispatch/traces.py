"""The prims that an op called for one signature, which later calls run without the op's Python."""

from __future__ import annotations

from typing import Any

from .._prims.calls import Call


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
        self.instructions, self._rest, self._outline, self._twins = (
            instructions,
            rest,
            outline,
            twins,
        )
        self._only: Call | None = None  # If it is one call, of all the registers but its result's.
        if len(instructions) == 1 and not twins:
            only = instructions[0]
            if only.target == outline and only.sources == tuple(range(outline or 0)):
                self._only, self._rest = only.call, rest[:-1]

    def suits(self, tensors: list[Any]) -> bool:
        for first, second in self._twins:  # noqa: SIM110 (a generator would slow every op)
            if tensors[first] is not tensors[second]:
                return False
        return True

    def replay(self, registers: list[Any]) -> Any:
        """Run on a list of the op's tensors, which is used up."""
        registers += self._rest
        if self._only is not None:
            return self._only.run(registers)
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
