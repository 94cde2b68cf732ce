"""Tensors past 2^32 elements and 4 GB. Pages that are never written take no memory."""

import mmap

import pytest

import rushlight

SIZE, MIDDLE = 2**32 + 77, 2**31 + 5


@pytest.fixture(scope="module")
def x():
    tensor = rushlight.frombuffer(mmap.mmap(-1, SIZE, mmap.MAP_PRIVATE), dtype=rushlight.uint8)
    tensor[MIDDLE], tensor[-3] = 5, 9
    return tensor


def test_reductions(x):
    assert x.sum().item() == 14
    assert x.argmax().item() == SIZE - 3
    assert x[77:].view(2**16, 2**16).amax(0)[-3].item() == 9


def test_gather_and_scatter(x):
    places = rushlight.tensor([MIDDLE, SIZE - 3]).repeat(20_000)
    assert x[places].sum().item() == 14 * 20_000
    x.index_add_(0, places + 1, rushlight.ones(40_000, dtype=rushlight.uint8))
    assert x[-2].item() == x[MIDDLE + 1].item() == 20_000 % 256
    x[places + 1] = 0
    assert x[-2].item() == 0


def test_a_product(x):
    ones = rushlight.ones(2**16, dtype=rushlight.uint8)
    assert (x[77:].view(2**16, 2**16) @ ones)[-1].item() == 9


def test_a_large_result_and_its_nonzero_elements(x):
    assert x.eq(9).nonzero().tolist() == [[SIZE - 3]]


def test_counting_is_exact():
    assert rushlight.ones(1).expand(SIZE).sum(dtype=rushlight.float64).item() == SIZE
