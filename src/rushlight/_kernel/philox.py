"""Philox 4x32-10 (Salmon et al., 2011), which turns a key and a counter into 128 random bits.

No block depends on another, so a sample is the same however the work is divided.
"""

from __future__ import annotations

from .._core.dtypes import uint64
from .builder import Value

# Four 32-bit words. Each sits in a 64-bit lane, where processors multiply it to a whole product.
Words = tuple[Value, Value, Value, Value]

WORD = (1 << 32) - 1
_ROUNDS = 10
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)


def block(key: Value, counter: Value, upper_counter: Value | int = 0) -> Words:
    """Return the words for a 64-bit key and a 128-bit counter, given as two halves."""
    upper = key.builder.value(upper_counter).convert(uint64)
    key, lower = key.convert(uint64), counter.convert(uint64)
    # Whatever is in a lane's upper half is masked off before it can matter.
    a, b, c, d = lower, lower >> 32, upper, upper >> 32
    for number in range(_ROUNDS):
        first, second = (a & WORD) * _MULTIPLIERS[0], (c & WORD) * _MULTIPLIERS[1]
        a = (second >> 32) ^ (b ^ (key + number * _KEY_STEPS[0]))
        c = (first >> 32) ^ (d ^ ((key >> 32) + number * _KEY_STEPS[1]))
        b, d = second, first
    return a & WORD, b & WORD, c & WORD, d & WORD
