"""Tells a key that keeps coming back from one that is passing, without keeping either."""

from __future__ import annotations

from array import array
from collections.abc import Hashable

_PLACES = 1 << 13
_hashes = array("q", [0]) * _PLACES
_counts = array("q", [0]) * _PLACES


def count(key: Hashable) -> int:
    """Note a key, and return how often it has been seen lately.

    A cache that admits only such keys does not fill up, nor busy the garbage collector, in a loop
    whose sizes or numbers never repeat.
    """
    code = hash(key)
    place = (code ^ code >> 17) & (_PLACES - 2)  # The first of a pair of places.
    if _hashes[place] != code:
        # Two keys that take turns at one place must not keep each other out for ever.
        _hashes[place ^ 1], _hashes[place] = _hashes[place], _hashes[place ^ 1]
        _counts[place ^ 1], _counts[place] = _counts[place], _counts[place ^ 1]
        if _hashes[place] != code:
            _hashes[place], _counts[place] = code, 0
    _counts[place] += 1
    return _counts[place]
