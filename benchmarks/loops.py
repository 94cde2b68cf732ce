"""Short loops on 10^3 to 10^5 elements, where recording and launching cost as much as the work."""

import itertools
import re

from harness import Suite
from statements import library_named, make_array

SIZES = (1000, 10_000, 30_000, 100_000)
STEPS = 50


def short_chain(lib, x, y):
    return [((x * y + 1).tanh() * 0.5).max().item() for _ in range(STEPS)]


def one_op(lib, x, y):
    return [(x + y)[3].item() for _ in range(STEPS)]


def slice_update(lib, x, y):
    y = y.clone()
    for _ in range(STEPS):
        y[1:] -= x[:-1]
    return y


def stencil(lib, x, y):
    x = x.clone()
    for _ in range(STEPS):
        x[1:-1] = 0.25 * (x[:-2] + x[2:]) + 0.5 * x[1:-1]
    return x


def descent_until_small(lib, x, y):
    for _ in range(STEPS):
        gradient = x - y
        x = x - 0.1 * gradient
        if (gradient * gradient).sum().item() < 0:
            break
    return x


def logged_descent(lib, x, y):
    losses = []
    for _ in range(STEPS):
        gradient = x - y
        x = x - 0.1 * gradient
        losses.append((gradient * gradient).mean())
    return lib.stack(losses)


def running_average(lib, x, y):
    average = lib.zeros_like(x)
    for step in range(STEPS):
        average.mul_(0.9).add_(y, alpha=0.1 * step)
    return average


def conjugate_gradients(lib, side):
    def laplacian(u):
        return 4.1 * u - u.roll(1, 0) - u.roll(-1, 0) - u.roll(1, 1) - u.roll(-1, 1)

    b = lib.tensor(make_array(f"float64 {side} {side}"))

    def solve():
        x, r, p = lib.zeros_like(b), b.clone(), b.clone()
        squares = (r * r).sum()
        while squares.item() > 1e-12:
            ap = laplacian(p)
            alpha = squares / (p * ap).sum()
            x += alpha * p
            r -= alpha * ap
            squares, before = (r * r).sum(), squares
            p = r + squares / before * p
        return x

    return solve


def new_lengths(lib, loop, size):
    """Each call has lengths that no earlier one had, and uses each of them once."""
    x, y = (lib.tensor(make_array(f"{kind} {2 * size}")) for kind in ("float32", "float32'"))
    lengths = itertools.cycle(range(size // 2, 3 * size // 2))
    return lambda: [loop(x[:n], y[:n]) for n in itertools.islice(lengths, STEPS)]


def shrinking_boxes(lib):
    """Non-maximum suppression, as people write it."""
    corners = lib.tensor(make_array("float32 3000 2"))
    boxes = lib.cat([corners, corners + 0.1], 1)

    def suppress():
        rest, kept = boxes, []
        while len(rest):
            kept.append(first := rest[0])
            sides = lib.minimum(rest[1:, 2:], first[2:]) - lib.maximum(rest[1:, :2], first[:2])
            rest = rest[1:][sides.clamp(min=0).prod(1) < 0.005]
        return lib.stack(kept)

    return suppress


LOOPS = (
    short_chain,
    one_op,
    slice_update,
    stencil,
    descent_until_small,
    logged_descent,
    running_average,
)
ON_NEW_LENGTHS = {
    "`(x + y)[3].item()`": lambda x, y: (x + y)[3].item(),
    "`((x - y) ** 2).mean().item()`": lambda x, y: ((x - y) ** 2).mean().item(),
    "a slice update": lambda x, y: y[1:].add_(x[:-1], alpha=1e-9)[0].item(),
}


def makers(lib):
    def on_vectors(loop, size):
        x, y = (lib.tensor(make_array(f"{kind} {size}")) for kind in ("float32", "float32'"))
        return lambda: loop(lib, x, y)

    for loop, size in itertools.product(LOOPS, SIZES):
        yield f"{loop.__name__.replace('_', ' ')}, {size}", on_vectors, (loop, size)
    for side in (64, 256):
        yield f"conjugate gradients, {side} x {side}", conjugate_gradients, (lib, side)
    for (name, loop), size in itertools.product(ON_NEW_LENGTHS.items(), (10_000, 100_000)):
        yield f"{name} on new lengths near {size}", new_lengths, (lib, loop, size)
    yield "a shrinking list of boxes", shrinking_boxes, (lib,)


def calls(library, pattern):
    lib = library_named(library)
    finish = getattr(lib, "evaluate", lambda result: None)

    def finished(call):
        result = call()
        finish(result := lib.tensor(result) if isinstance(result, list) else result)
        return result

    for name, make, arguments in makers(lib):
        if re.search(pattern, name):
            yield name, lambda call=make(*arguments): finished(call)  # noqa: B008


SUITE = Suite(("Rushlight", "PyTorch"), calls, unit="us", warm_calls=10)
