"""What passes a limit is refused at once, and what stays within one works."""

import functools

import pytest

import rushlight
from support import run_python


def nested(depth, width):
    return functools.reduce(lambda inner, _: [inner] * width, range(depth), 0)


def holding_itself():
    loop = []
    loop += loop, loop
    return loop


@pytest.mark.parametrize(
    "use",
    [
        rushlight.tensor,
        rushlight.asarray,
        lambda data: rushlight.ones(3)[data],
        lambda data: rushlight.ones(3).__setitem__(0, data),
    ],
)
def test_lists_without_end(use):
    for data in holding_itself(), nested(100_000, 1):
        with pytest.raises(ValueError, match="nested more than 64 deep"):
            use(data)
    with pytest.raises(MemoryError):
        use(nested(50, 2))


def test_rank():
    assert (rushlight.tensor(nested(64, 1)) + 1).sum().item() == 1
    with pytest.raises(RuntimeError, match="limit of 64"):
        rushlight.ones([1] * 65)
    with pytest.raises(IndexError, match="more than 64 dimensions"):
        rushlight.ones(3)[(None,) * 10**7]


def test_element_count():
    assert rushlight.ones(1).expand(2**63 - 1)[-1].item() == 1
    with pytest.raises(RuntimeError, match="64 bits"):
        rushlight.ones(1).expand(2**32, 2**31)


def test_einsum_operands():
    vector = rushlight.tensor([1, -1, 1])
    assert rushlight.einsum(",".join("i" * 101), *[vector] * 101).item() == 1
    with pytest.raises(RuntimeError, match="limit of 1024"):
        rushlight.einsum(",".join("i" * 1025), *[vector] * 1025)


def test_threads_and_depth():
    done = run_python("""
        import sys, rushlight
        rushlight.set_num_threads(10**9)
        print(rushlight.get_num_threads(), rushlight.arange(2**26).max().item() == 2**26 - 1)
        rushlight.set_num_threads(1)
        sys.setrecursionlimit(120)
        x = rushlight.zeros(2**16)
        for _ in range(1500):
            x = x + 1
        print(x.min().item())
    """)
    assert done.stdout == "256 True\n1500.0\n", done.stderr
