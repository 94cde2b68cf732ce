"""Turns tables of one-line expressions into calls, for the suites of single ops."""

import re
import zlib

import numpy as np


def library_named(name):
    if name == "NumPy":
        return np
    return __import__({"Rushlight": "rushlight", "PyTorch": "torch"}[name])


def noise(torch, *shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).standard_normal(shape, np.float32))


def integers(torch, below, *shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).integers(0, below, shape))


def make_array(description):
    """Read `float32 100 20`, `bool 50`, or `below 7 100`: 100 int64 indices under 7."""
    kind, *sizes = description.split()
    random, shape = np.random.default_rng(zlib.crc32(description.encode())), [*map(int, sizes)]
    kind = kind.rstrip("'")  # A mark that only makes the data differ.
    if kind == "below":
        return random.integers(0, shape[0], shape[1:])
    if kind == "bool":
        return random.random(shape, np.float32) < 0.5
    if "int" in kind:
        return random.integers(1, 100, shape, kind)
    return (random.random(shape, np.float64 if kind == "float64" else np.float32) + 0.1).astype(
        kind
    )


def calls_from(cases, is_small=False):
    """Each case is (name, {variable: description}, PyTorch's spelling, NumPy's or None)."""

    def calls(library, pattern):
        lib, made = library_named(library), {}
        for name, inputs, spelling, numpy_spelling in cases:
            source = numpy_spelling if lib is np else spelling
            if source is None or not re.search(pattern, name):
                continue
            made = {d: made[d] if d in made else make_array(d) for d in inputs.values()}
            scope = {
                k: np.array(made[d]) if lib is np else lib.tensor(made[d])
                for k, d in inputs.items()
            }
            scope |= {"lib": lib, "np": np, "rng": np.random.default_rng(0)}
            if lib is not np:
                scope["F"] = lib.nn.functional
            yield name, as_call(source, scope, is_small)

    return calls


def as_call(source, scope, is_small=False):
    """Return a function that evaluates an expression, and forces its result if that is deferred."""
    call, lib = eval(f"lambda: {source}", scope), scope["lib"]
    if not hasattr(lib, "evaluate") or "item()" in source:
        return call
    if is_small and lib.explain(call()) == "nothing is pending":
        return call  # `evaluate` would be a second op, with nothing to do.

    def forced():
        lib.evaluate(result := call())
        return result

    return forced
