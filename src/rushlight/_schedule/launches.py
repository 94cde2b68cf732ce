"""A plan: the kernels that a program needs, ready to be given addresses and scalars."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._kernel.routine import Recipe
from .steps import Step

Allocation = tuple[int, int, int | None]  # A slot, its bytes, and a slot whose memory it takes.


class Launch:
    """One kernel's run. Slots number the program's nodes, then its pointers, then temporaries."""

    def __init__(
        self,
        recipes: tuple[Recipe, ...],
        work: tuple[Any, ...],
        slots: list[int],
        scalars: list[int],
        pack: Callable[..., bytes],
        integers: list[int],
        allocations: list[Allocation],
        steps: list[Step],
        owners: dict[int, str | None],
        finished: list[int],
        bytes_moved: int,
        names: str,
        overwrites: bool = False,
    ) -> None:
        self.recipes, self.work = recipes, work  # One of each for each stage.
        self.slots, self.scalars, self.integers = slots, scalars, integers  # The argument block.
        self.pack, self.allocations = pack, allocations
        self.steps = steps  # The whole program's.
        self.owners = owners  # The nodes that it stores, and why.
        self.finished = finished  # Nodes that are ready afterwards.
        self.released: list[int] = []  # Slots that no later kernel needs.
        self.bytes_moved = bytes_moved
        self.names = names  # Of the steps that it computes.
        self.overwrites = overwrites  # Whether it writes over memory that was there before it.
        self.model: Launch | None = None  # What it was made from, and shares its kernel with.
        self.job: Any = None  # What the device makes of it when it first runs.

    def arguments(self, addresses: list[int], scalars: list[Any]) -> bytes:
        """Return the argument block for the program's addresses, by slot, and its scalars."""
        words = [addresses[slot] for slot in self.slots]
        for number in self.scalars:
            words.append(scalars[number])
        words += self.integers
        return self.pack(*words)

    def owner(self) -> int:
        return next(iter(self.owners))

    def donors(self) -> list[int]:
        return [donor for _, _, donor in self.allocations if donor is not None]

    def reasons(self) -> list[str]:
        ends = [(self.steps[number], reason) for number, reason in self.owners.items()]
        return [f"{step.name} -> {step.spec}: {reason}" for step, reason in ends]

    def label(self) -> Label:
        return Label(self.names, [self.steps[number].spec for number in self.owners])


class Label:
    """Says what a kernel computes. It is put into words only if someone asks."""

    def __init__(self, names: str, results: list[Any]) -> None:
        self._names, self._results = names, results

    def __str__(self) -> str:
        return f"{self._names} -> {', '.join(map(str, self._results))}"


class Plan:
    def __init__(
        self, launches: list[Launch], unstored: list[int], slots: int, write_is_safe: bool
    ) -> None:
        self.launches, self.unstored, self.slots = launches, unstored, slots
        self.write_is_safe = write_is_safe  # False if it would overwrite what it has yet to read.
        self.allocated_bytes = self.largest_bytes = 0
        for launch in launches:
            for _, nbytes, donor in launch.allocations:
                if donor is None:
                    self.allocated_bytes += nbytes
                    self.largest_bytes = max(self.largest_bytes, nbytes)
