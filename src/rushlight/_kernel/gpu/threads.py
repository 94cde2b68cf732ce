"""The instructions that only a GPU has, and the shape of a launch.

Every thread of every block runs a stage's whole body. A vector is several values in one thread's
registers. A team is the neighbouring threads that share a piece of work: a power of two of them,
and either part of one warp or a whole block.

| op | args | attr |
| --- | --- | --- |
| `thread`, `block` | | |
| `shared` | | how many elements of the block's own memory to point at |
| `barrier` | | the team's size |
| `exchange` | a value, the member whose value to take | the team's size, at most a warp |
| `join` | values, whose lanes to put end to end | |
| `read` | pointer, condition | an `Access` |
| `write` | pointer, condition, value | the same |
| `atomic` | pointer, operands | `Add`, `Max`, `Exch` or `CAS` |
| `leave` | the condition on which to end the innermost loop | |
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..._core.dtypes import DType, bool_, int32
from ..builder import Builder, Pointer, Value
from ..ir import Target
from ..matmul.problem import ceil_div
from ..reductions import SUM, Reduction, State, choose
from ..routine import Recipe

WARP = 32
BLOCK = 256  # Threads, unless a team needs another number.
ACCESS_BYTES = 16  # The most that a thread loads or stores at once.
SHARED_BYTES = 48 << 10  # The most memory that a kernel may declare for its block.

TARGET = Target(vector_bytes=ACCESS_BYTES, registers=32, has_fma=True, has_float16_casts=True)


class Grid(NamedTuple):
    """How many blocks run a stage, and how many threads each has."""

    blocks: int
    threads: int = BLOCK

    @property
    def tasks(self) -> int:
        """What `explain` counts, as it does for the CPU's `Work`."""
        return self.blocks


def grid_for(threads: int) -> Grid:
    """Return a grid with at least this many threads."""
    return Grid(ceil_div(threads, BLOCK))


class GridRoutine(NamedTuple):
    """A `Routine` for a GPU, with the same order of arguments."""

    recipes: tuple[Recipe, ...]
    grids: tuple[Grid, ...]
    integers: tuple[int, ...]
    temporaries: tuple[int, ...] = ()
    has_scratch: bool = False  # If so, the last temporary's address comes after the integers.


def thread_number(k: Builder) -> Value:
    """Return this thread's number in its block."""
    return k.emit(Value, "thread", int32, 1)


def warp_number(k: Builder) -> Value:
    """Return the number of this thread's warp in its block."""
    return thread_number(k) >> (WARP.bit_length() - 1)


def block_number(k: Builder) -> Value:
    return k.emit(Value, "block", int32, 1)


def team_number(k: Builder, team: int, dtype: DType, threads: int = BLOCK) -> Value:
    """Return the number of this thread's team in the whole grid."""
    first = block_number(k).convert(dtype) * (threads // team)
    if team == threads:
        return first
    return first + (thread_number(k) >> (team.bit_length() - 1)).convert(dtype)


def member_number(k: Builder, team: int) -> Value:
    return thread_number(k) & (team - 1)


def shared(k: Builder, dtype: DType, count: int) -> Pointer:
    """Return new memory that a block's threads share."""
    return k.emit(Pointer, "shared", dtype, 1, (), count, pinned=True)


def barrier(k: Builder, team: int) -> None:
    """Wait for the whole team, and see what it has written."""
    k.emit(Value, "barrier", int32, 1, (), team, pinned=True)


def exchange(value: Value, member: Value | int, team: int) -> Value:
    """Return another member's value, counting round. The whole team must call this together."""
    args = value, value.builder.value(member, int32) & (team - 1)
    return value.builder.emit(Value, "exchange", value.dtype, value.lanes, args, team, pinned=True)


def join(values: Sequence[Value]) -> Value:
    first, lanes = values[0], sum(value.lanes for value in values)
    if len(values) == 1:
        return first
    return first.builder.emit(Value, "join", first.dtype, lanes, tuple(values))


class Access(NamedTuple):
    """The size of each piece of a load or a store, and whether it is surely aligned."""

    nbytes: int
    is_aligned: bool


def access_bytes(lanes: int, dtype: DType) -> int:
    """Return the size of the equal accesses that move this many consecutive elements."""
    return min((lanes & -lanes) * dtype.itemsize, ACCESS_BYTES)


def _condition(k: Builder, condition: Value | None) -> Value:
    return k.const(True, bool_) if condition is None else condition


def read(
    pointer: Pointer, lanes: int = 1, condition: Value | None = None, *, is_aligned: bool = False
) -> Value:
    """Load consecutive elements in as few accesses as their address allows, or else give zeros.

    `is_aligned` promises an address that suits the widest accesses, if the argument that it comes
    from does.
    """
    k = pointer.builder
    args = pointer, _condition(k, condition)
    access = Access(access_bytes(lanes, pointer.dtype), is_aligned)
    return k.emit(Value, "read", pointer.dtype, lanes, args, access, pinned=True)


def write(
    pointer: Pointer, value: Value, condition: Value | None = None, *, is_aligned: bool = False
) -> None:
    """Store as `read` loads."""
    k = pointer.builder
    if value.dtype is not pointer.dtype:
        raise TypeError(f"cannot store {value.dtype} through a pointer to {pointer.dtype}")
    args = pointer, _condition(k, condition), value
    access = Access(access_bytes(value.lanes, value.dtype), is_aligned)
    k.emit(Value, "write", value.dtype, value.lanes, args, access, pinned=True)


def atomic(name: str, pointer: Pointer, *operands: Value) -> Value:
    """Update 4 or 8 bytes as an unsigned integer in one step, and return what was there."""
    args = (pointer, *operands)
    return pointer.builder.emit(Value, "atomic", pointer.dtype, 1, args, name, pinned=True)


def leave(condition: Value) -> None:
    condition.builder.emit(Value, "leave", bool_, 1, (condition,), pinned=True)


def scan_in_warp(combine: Callable[[State, State], State], state: State) -> State:
    """Combine each thread's state with those of all the earlier threads in its warp."""
    member = member_number(state[0].builder, WARP)
    for distance in (1 << power for power in range(WARP.bit_length() - 1)):
        earlier = tuple(exchange(each, member - distance, WARP) for each in state)
        state = choose(member >= distance, combine(earlier, state), state)
    return state


def merge_in_warp(reduction: Reduction, state: State, team: int) -> State:
    """Give every member the merge of all their states, in an order that is always the same."""
    member, distance = member_number(state[0].builder, team), team // 2
    while distance:
        other = tuple(exchange(each, member ^ distance, team) for each in state)
        state, distance = reduction.merge(state, other), distance // 2
    if reduction is not SUM and not reduction.beats and state[0].dtype.is_floating_point:
        return (exchange(state[0], 0, team),)  # Members may have chosen different zeros.
    return state


def merge_in_team(states: Sequence[tuple[Reduction, State]], team: int) -> list[State]:
    """Do `merge_in_warp` for a team of any size. A loop needs a barrier before it comes back."""
    merged = [merge_in_warp(reduction, state, min(team, WARP)) for reduction, state in states]
    if team <= WARP:
        return merged
    k, warps = merged[0][0].builder, team // WARP
    is_first = member_number(k, WARP).eq(0)
    places = [[shared(k, each.dtype, warps) for each in state] for state in merged]
    for own, state in zip(places, merged, strict=True):
        for place, value in zip(own, state, strict=True):
            write(place + warp_number(k), value, is_first)
    barrier(k, team)
    warp = member_number(k, warps)
    return [
        merge_in_warp(reduction, tuple(read(place + warp) for place in own), warps)
        for (reduction, _), own in zip(states, places, strict=True)
    ]
