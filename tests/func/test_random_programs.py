"""Random views and writes give the same under `vmap` as in a loop, and in either mode."""

import os
import random

import pytest

import rushlight
from rushlight import func
from support import same, to_torch

_SEEDS = int(os.environ.get("PROGRAMS", 12))

# Each keeps a tensor of 4 by 4 elements, or takes a part of one that broadcasts to that.
VIEWS = [
    lambda x: x,
    lambda x: x.t(),
    lambda x: x[::-1],
    lambda x: x[1],
    lambda x: x[:, 2:3],
    lambda x: x.diagonal(),
    lambda x: x[3, 1],
    lambda x: x.unfold(0, 1, 3)[1, :, 0],
]
NEW = [
    lambda x, y: x * y,
    lambda x, y: x.sin() + y,
    lambda x, y: (x.t() @ x) / 4,
    lambda x, y: x[[2, 0, 0, 1]].cumsum(1),
    lambda x, y: rushlight.zeros_like(x),
    lambda x, y: rushlight.cat([x[:1], y.expand(4, 4)[1:]]),
    lambda x, y: x.t(),
    lambda x, y: x[:, ::-1],
]
WRITES = [
    lambda x, y: x.copy_(y),
    lambda x, y: x.add_(y, alpha=0.5),
    lambda x, y: x.mul_(y),
    lambda x, y: x.tanh_(),
    lambda x, y: x.fill_(0.25),
    lambda x, y: x.masked_fill_(y > 0, 1),
]


def _program(seed):
    def program(first, second, shared):
        choose = random.Random(seed)
        tensors = [first, second]
        for _ in range(10):
            target, view = choose.choice(tensors), choose.choice(VIEWS)
            source = choose.choice([*tensors, shared])
            if choose.random() < 0.5:
                tensors.append(choose.choice(NEW)(target, view(source)))
            else:
                choose.choice(WRITES)(view(target), view(source).clone())
        return tuple(tensors[-3:])

    return func.functionalize(program)  # It may overwrite what a gradient needs.


def _flat(run):
    """Return a function that gives all the results, and what is left in the inputs."""

    def function(first, second, shared):
        inputs = first.clone(), second.clone()
        return rushlight.cat([each.flatten() for each in (*run(*inputs, shared), *inputs)])

    return function


def _check(seed):
    program = _program(seed)

    def in_turn(first, second, shared):
        rows = [program(first[n], second[:, :, n], shared) for n in range(3)]
        return [rushlight.stack(each) for each in zip(*rows, strict=True)]

    looped, mapped = _flat(in_turn), _flat(rushlight.vmap(program, (0, 2, None)))
    args, tangents = (
        tuple(rushlight.randn(shape).double() for shape in [(3, 4, 4), (4, 4, 3), (4, 4)])
        for _ in range(2)
    )
    wanted, pull = func.vjp(looped, *args)
    grads, pushed = pull(wanted), func.linearize(looped, *args)[1](*tangents)
    found, pull = func.vjp(mapped, *args)
    same([found, *pull(wanted)], [*map(to_torch, (wanted, *grads))])
    for function in (looped, mapped):
        same(func.jvp(function, args, tangents)[1], to_torch(pushed))


@pytest.mark.parametrize("seed", range(_SEEDS))
def test_a_program(seed):
    _check(seed)


def test_a_program_from_traces_and_kernels(either_path):
    for _ in range(2):
        _check(-1)
