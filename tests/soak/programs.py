"""Turns a seed into a program.

Compiling costs far more than running, so neighbouring seeds form a family. They share their lines,
and so most of their kernels, and differ in sizes, data, guards, and when each name is dropped.
"""

import functools
import random
import re
from types import ModuleType
from typing import NamedTuple

from quantized.samples import READ_ONLY, WRITABLE
from soak import checking, gradients, layers
from soak.fields import COMPLEXES, FLOATS, INTEGERS
from soak.writer import Writer

BLOCK = 100  # Every this many seeds have the same mix of kinds.
ROUND = 4 * BLOCK  # The families of kinds that compile the most go on through this many seeds.

_DTYPES = ["bool", *INTEGERS, *FLOATS, *COMPLEXES, "int32", "int64", *["float32"] * 5]

# A family keeps each size within one range, since kernels differ between the ranges.
_UNROLLED = [[1], [2], [3], [4]]
_SHORT = [5, 6, 7, 8, 9, 12, 15, 16]
_MEDIUM = [17, 18, 19, 20]
_LONG = [21, 23, 24, 25, 31, 32, 33, 40, 47, 48, 49, 63, 64, 65]
_VERY_LONG = [127, 128, 129, 255, 256, 257, 511, 600, 1023, 1024, 1025]
_THRESHOLDS = [2047, 2049, 4095, 4096, 4097, 16383, 16384, 16385]
_TINY_SIZES = [[0, 1, 1, 2, 2, 3, 3, 4, 5], [1, 2, 3, 4, 5, 6, 8], [0, 1, 2, 3, 4, 6, 7, 8, 9, 17]]

_EVERYTHING = {
    "source": 4, "view": 14, "arithmetic": 10, "elementwise": 18, "move": 10, "reduction": 9,
    "product": 6, "ending": 12, "overwrite": 16, "loop": 1, "share": 5, "read": 3, "drop": 3,
    "outside_write": 12, "mistake": 24, "redirect": 16, "replay": 2, "block": 1, "draw": 1,
}  # fmt: skip
_THEMES = [
    _EVERYTHING,
    {"source": 1, "view": 3, "arithmetic": 8, "reduction": 3, "overwrite": 3, "move": 2, "read": 1},
    {"view": 3, "arithmetic": 6, "overwrite": 6, "share": 6, "outside_write": 6, "read": 1},
    {"source": 1, "view": 2, "arithmetic": 4, "overwrite": 3, "loop": 2, "move": 1, "read": 1},
    {"source": 1, "view": 2, "arithmetic": 3, "overwrite": 3, "closure": 9, "share": 1, "read": 1},
    {"source": 1, "view": 3, "arithmetic": 5, "product": 3, "reduction": 2, "ending": 1},
    {
        "source": 1,
        "view": 2,
        "arithmetic": 6,
        "overwrite": 3,
        "mistake": 10,
        "share": 1,
        "block": 1,
    },
    {"source": 1, "view": 2, "arithmetic": 4, "overwrite": 2, "replay": 3, "redirect": 6},
]
_DECODING = {"view": 2, "decode": 8, "overwrite": 2, "arithmetic": 1}
_ALIASING = {"square": 10, "square_write": 7, "read": 1}
_BESIDE_ALIASING = [{}, {"share": 6, "outside_write": 4}, {"closure": 14}]
_WINDOWS = {"window": 1, "square": 6, "square_write": 8}
_CONJUGATING = {"conjugate": 5, "view": 5, "overwrite": 5, "redirect": 5, "move": 3, "share": 1}
_CHAIN = {"view": 4, "arithmetic": 8, "elementwise": 5, "move": 2, "reduction": 3, "overwrite": 2}


class Kind(NamedTuple):
    name: str
    seeds: int  # In each block.
    family: int  # How many programs share their lines.
    lines: int
    themes: list


KINDS = [
    Kind("small", 30, 9, 11, [_EVERYTHING]),
    Kind("loops", 3, 3, 5, [{"source": 1, "view": 2, "long_loop": 6}]),
    Kind("layers", 1, 1, 0, []),  # These two have a writer and a check of their own.
    Kind("gradients", 16, 4, 0, []),
    Kind("conjugates", 10, 5, 11, [_EVERYTHING | {"conjugate": 40}, _CONJUGATING]),
    Kind("aliasing", 12, 2, 9, [_ALIASING | more for more in _BESIDE_ALIASING]),
    Kind("sharing", 6, 2, 9, [_WINDOWS]),
    Kind("kernels", 14, 14, 11, _THEMES),
    Kind("quantized", 3, 3, 6, [*_THEMES, *[_DECODING] * 6]),
    Kind("encoding", 2, 1, 5, [{"view": 1, "overwrite": 8, "arithmetic": 1}]),
    Kind("chains", 2, 2, 16, [_CHAIN]),
    Kind("large", 1, 1, 6, _THEMES),
]
_TINY = ("small", "conjugates")
_SQUARE = ("aliasing", "sharing")
_SCHEMES = {"quantized": WRITABLE * 2 + READ_ONLY, "encoding": WRITABLE}
_PLACES = [(kind, place) for kind in KINDS for place in range(kind.seeds)]


class Program(NamedTuple):
    lines: list
    controls: dict
    checker: ModuleType = checking

    def check(self):
        return self.checker.check("\n".join(self.lines), **self.controls)


def kind_of(seed):
    return _PLACES[seed % BLOCK][0]


def _ranges(kind, choose, scheme):
    """Return the sizes that `A`, `B` and `C` may have in a family."""
    if kind.name in _TINY:
        return _TINY_SIZES
    if kind.name in _SQUARE:
        return [[1], _LONG[:7], _LONG[:7]]
    if kind.name == "encoding":
        return [[1, 2], [2, 3, 5], [32, 64, 96]]
    if kind.name == "loops":  # With low limits, a few such results are too many to hold.
        return [[1, 2], _LONG[-6:], choose([_LONG[-6:], _VERY_LONG[:3]])]
    if kind.name == "large":
        return choose([
            [[1, 2, 3], _VERY_LONG[:6], _VERY_LONG[:6]], [[1, 2], [1, 2, 3, 5], _THRESHOLDS],
            [[1], _THRESHOLDS, [2, 3, 4, 7, 9]], [[2, 3, 5], _LONG, _VERY_LONG],
        ])  # fmt: skip
    ranges = [choose([*_UNROLLED, _SHORT]), choose([*_UNROLLED, *[_SHORT] * 3, _MEDIUM, _LONG])]
    if scheme:
        return [*ranges, [256, 512] if "_k" in scheme else [32, 64, 96]]
    last = choose([choose(_UNROLLED), _SHORT, _MEDIUM, _LONG, _LONG])
    return [*ranges, ranges[1] if choose([True, False, False, False]) else last]


@functools.lru_cache(maxsize=64)
def _family(first_seed):
    kind, chance = kind_of(first_seed), random.Random(f"family {first_seed}")
    scheme = chance.choice(_SCHEMES.get(kind.name, [None]))
    ranges = _ranges(kind, chance.choice, scheme)
    sizes = {name: max(chance.choice(each), 1) for name, each in zip("ABC", ranges, strict=True)}
    is_plain = kind.name in _SQUARE or scheme
    dtypes = ["float32"] if is_plain else chance.choices(_DTYPES, k=chance.choice([1, 1, 2, 3]))
    dtypes = COMPLEXES if kind.name == "conjugates" else dtypes
    lines = Writer(chance, sizes, chance.choice(kind.themes), dtypes, scheme).write(kind.lines)
    if chance.random() < 0.15:  # PyTorch has too few ops on these types to write with them.
        signed = chance.choice(["int16", "int32", "int64"])
        lines = [line.replace(f"lib.{signed}", f"lib.u{signed}") for line in lines]
    controls = {"fusing": chance.random() < (0.8 if kind.name == "sharing" else 0.4)}
    if chance.random() < 0.3:
        controls["warm_up"] = False
    if kind.name == "large":
        controls |= {"threads": 3, "low_limits": chance.random() < 0.3}
    elif kind.name not in (*_TINY, "encoding"):
        controls["small"] = chance.choice([0, 0, 2, 8, 30])
        if chance.random() < (0.8 if kind.name == "loops" else 0.25) and kind.name not in _SQUARE:
            controls |= {"threads": chance.choice([1, 1, 3]), "low_limits": True}
    return lines, ranges, sizes, controls


def _with_endings(lines, chance):
    """Drop some names after their last use, and read the others at the end."""
    uses = {}
    for number, line in enumerate(lines):
        for name in re.findall(r"\b[tar]\d+\b", line):
            uses.setdefault(name, []).append(number)
    share = chance.choice([0.3, 0.8, 1])
    dropped = [name for name, at in uses.items() if at[0] < at[-1] and chance.random() < share]
    written = re.findall(r"writable\((t\d+)", "".join(lines))
    dropped = [name for name in dropped if name not in written or chance.random() < 0.3]
    result = []
    for number, line in enumerate(lines):
        result += [line, *(f"del {name}" for name in dropped if uses[name][-1] == number)]
    kept = [name for name in reversed(uses) if name not in dropped]
    if chance.random() < 0.3:
        chance.shuffle(kept)
    return result + [f"read({name})" for name in kept]


def _other_sizes(sizes, ranges, chance):
    """Choose sizes anew, and keep a square square."""
    chosen = {name: chance.choice(each) for name, each in zip("ABC", ranges, strict=True)}
    return chosen | ({"B": chosen["C"]} if sizes["B"] == sizes["C"] else {})


def program_for(seed):
    kind, place = _PLACES[seed % BLOCK]
    if kind.name == "layers":
        return Program(*layers.written(seed), layers)
    first_seed, chance = seed - place % kind.family, random.Random(seed)
    if kind.name not in (*_TINY, "gradients"):
        first_seed -= seed % ROUND // BLOCK * BLOCK
    company = {name: True for name in ("taking_turns", "looking_on") if chance.random() < 0.4}
    if kind.name == "gradients":
        lines, controls = gradients.written(first_seed, seed)
        return Program(lines, controls | company, gradients)
    lines, ranges, sizes, controls = _family(first_seed)
    if seed != first_seed:
        sizes = _other_sizes(sizes, ranges, chance)
    # Liveness decides kernels too, so a family has only a few patterns of it.
    pattern = seed if kind.name in (*_TINY, *_SQUARE) else first_seed + place % 3
    header = f"A, B, C, S = {sizes['A']}, {sizes['B']}, {sizes['C']}, {chance.randrange(1000)}"
    lines = [header, *_with_endings(lines, random.Random(f"endings {pattern}"))]
    controls = controls | company | {"guard_at_end": chance.random() < 0.7}
    if kind.name not in _TINY and chance.random() < 0.25:
        earlier = [_other_sizes(sizes, ranges, chance) for _ in range(2)]
        controls["earlier_sizes"] = tuple(tuple(each.values()) for each in earlier)
    return Program(lines, controls)
