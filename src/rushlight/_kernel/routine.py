"""A hand-written kernel, planned for operands of given shapes and strides."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from .builder import Builder
from .ir import Block, Target

# A function that builds one stage, given a builder and the constants that specialise it.
Recipe = tuple[Callable[..., None], tuple[Hashable, ...]]


def build(recipes: Sequence[Recipe], target: Target) -> list[Block]:
    bodies = []
    for function, constants in recipes:
        builder = Builder(target)
        function(builder, *constants)
        bodies.append(builder.body)
    return bodies


class Work(NamedTuple):
    """How many tasks a stage has, and how many bytes of scratch memory each thread needs.

    `cost` is about instructions times elements. It may be left out if memory bounds the stage.
    """

    tasks: int
    scratch_bytes: int = 0
    cost: int = 0


class Routine(NamedTuple):
    """Stages that run in order, with a barrier between them, and what they need to run.

    Their argument block has one word for the address of each tensor's first element, then one for
    the address of each temporary, then `integers`.
    """

    recipes: tuple[Recipe, ...]
    work: tuple[Work, ...]  # One for each stage.
    integers: tuple[int, ...]
    temporaries: tuple[int, ...] = ()  # The sizes in bytes of buffers that the stages share.
