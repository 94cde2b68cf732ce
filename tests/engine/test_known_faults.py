"""Kinds of fault that other tensor libraries have shipped, at their own size and tiled."""

from math import inf, nan

import numpy as np
import pytest

import rushlight as rl

pytestmark = pytest.mark.usefixtures("either_path")


@pytest.fixture(params=[1, 11, 100_003])
def copies(request):
    return request.param


@pytest.fixture
def tiled(copies):
    """Return a maker of tensors that hold many copies of some data, along a new first dimension."""
    return lambda data, **options: rl.tensor(np.array([data]).repeat(copies, 0), **options)


def assert_each_is(tensor, expected):
    actual = tensor.clone().numpy()
    np.testing.assert_array_equal(actual, np.broadcast_to(expected, actual.shape))


@pytest.mark.parametrize("through_numpy", [False, True])
def test_a_pending_result_does_not_see_a_later_write(tiled, through_numpy):
    b = tiled([3.0, 4.0, 5.0])
    d = b * 2
    (b.numpy() if through_numpy else b)[:, 1:] = 0
    assert_each_is(d, [6, 8, 10])
    assert_each_is(b, [3, 0, 0])


def test_a_protective_copy_is_kept(tiled, copies):
    v = tiled([0, 1, 2, 3, 4])
    v[:, 2:] = v[:, :3].clone()
    assert_each_is(v, [0, 1, 0, 1, 2])
    v = rl.arange(5 * copies)
    v[2:] = v[:-2].clone()
    assert_each_is(v[2:], np.arange(5 * copies - 2))


def test_an_in_place_op_does_not_read_what_it_wrote(tiled):
    m = tiled([[1, 2], [5, 9]])
    assert_each_is(m.sub_(m.mT), [[0, -3], [3, 0]])
    square = np.arange(400 * 400).reshape(400, 400)
    for m in (rl.tensor(square), rl.from_numpy(square.copy())):
        assert_each_is(m.sub_(m.T), square - square.T)


def test_negative_strides(tiled):
    assert_each_is(tiled([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])[::-1, ::-1].sum(2), [11, 7, 3])


def test_no_contraction_in_softmax(tiled):
    z = tiled([0.1, 0.7, 0.3], dtype=rl.float32) * 3e12
    e = (z - z.amax(1, keepdim=True)).exp()
    assert_each_is(e / e.sum(1, keepdim=True), [0, 1, 0])


def test_no_algebra_that_ieee_754_forbids(tiled):
    assert_each_is(tiled([inf, nan, 5.0]) * 0, [nan, nan, 0])
    assert_each_is(1 / (tiled([-0.0]) + 0.0), inf)


def test_wraparound_survives_a_chain(tiled):
    assert_each_is((tiled([100], dtype=rl.int8) * 3).int(), 44)
    top = tiled([2**31 - 1], dtype=rl.int32)
    assert_each_is(top + 1 > top, False)


def test_the_minimum_over_minus_one_does_not_trap(copies):
    lowest, minus_one = rl.full((9 * copies,), -(2**63)), rl.full((9 * copies,), -1)
    assert_each_is(lowest % minus_one, 0)
    assert_each_is(lowest // minus_one, -(2**63))


def test_a_shift_by_the_width_or_more(tiled):
    values, amounts = tiled([5, -5], dtype=rl.int32), tiled([32, 40], dtype=rl.int32)
    assert_each_is(values >> amounts, [0, -1])
    assert_each_is(values << amounts, 0)


def test_half_sums_have_a_wide_accumulator(tiled):
    assert tiled([49152.0, 57344.0]).half().mean().item() == 53248


def test_long_columns_have_a_wide_accumulator():
    assert rl.full((2**25, 2), 0.5).mean(0).tolist() == [0.5, 0.5]


def test_a_scalar_is_not_rounded_to_half(tiled):
    assert_each_is(tiled([0.001]).half() * 1e5, 100.0625)


def test_no_early_overflow(copies):
    assert rl.full((35 * copies,), 89.2).cosh().min().item() == pytest.approx(2.7418e38, rel=1e-4)
    assert_each_is(rl.full((35 * copies,), 200.0).tanh(), 1)


def test_counts_have_64_bits():
    assert rl.ones(1, dtype=rl.uint8).expand(2**32 + 3).sum().item() == 2**32 + 3
