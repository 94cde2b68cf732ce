"""A captured function does what the function does, or is refused."""

from collections import defaultdict

import numpy as np
import pytest

import rushlight
from rushlight import capture
from support import changed, counting


def assert_replays(make, calls):
    """`make` gives a function and the tensors that it names; two such pairs must stay alike."""
    (plain, plain_state), (function, state) = make(), make()
    captured = capture(function)
    for arguments in calls:
        copies = [each.clone() for each in arguments]
        expected, actual = plain(*copies), captured(*arguments)
        rushlight.testing.assert_close(
            [actual, list(arguments), state], [expected, copies, plain_state]
        )


def randoms(*shapes, count=4):
    return [[rushlight.randn(shape) for shape in shapes] for _ in range(count)]


@pytest.mark.parametrize("size", [5, 300])
def test_layers(size):
    weight = rushlight.randn(size, 64) / 8  # The larger is still pending at the first call.
    packed = rushlight.quantize(rushlight.randn(64, size), "int8")

    def layers(x, y):
        hidden = (x @ weight.T).softmax(-1).cumsum(1) * rushlight.tensor(2.0)
        return {"a": hidden @ packed.T / size + y, "b": (hidden.argmax(1), None, 3)}

    assert_replays(lambda: (layers, []), randoms((7, 64), (64,)))


def test_python_runs_once_for_each_signature():
    seen = []

    @capture
    def scaled(x, factor=1):
        seen.append(factor)
        return x * factor

    x = rushlight.arange(4)
    results = [scaled(x + 1), scaled(x), scaled(x, 1.0), scaled(x[:2]), scaled(x[2:])]
    assert [each.tolist() for each in results] == [
        [1, 2, 3, 4],
        *[[0, 1, 2, 3]] * 2,
        [0, 1],
        [2, 3],
    ]
    assert len(seen) == 3 and results[2].dtype is rushlight.float32
    with counting() as grown, rushlight.profile() as report:
        assert scaled(x).tolist() == [0, 1, 2, 3]
    assert (grown["kernels_run"], grown["kernels_compiled"]) == (1, 0) and "mul" in str(report)


@pytest.mark.parametrize("size", [4, 40_000])
def test_writes(size):
    def make():
        state = [rushlight.ones(size) for _ in range(3)]

        def step(x, y):
            before = state[0] * 2
            state[0].mul_(0.5).add_(x)
            state[1].copy_(y)
            state[2][1:] += x[:-1]
            y[::2].neg_()
            x.add_(1)
            fresh = rushlight.tensor([1.0, 2.0])
            fresh[0] += y[0]
            return before, state[2][1:], x, fresh, fresh[1:]

        return step, state

    assert_replays(make, randoms((size,), (size,)))


def test_named_tensors_are_read_anew_and_earlier_readers_keep_their_values():
    gain, total = rushlight.ones(40_000), rushlight.zeros(40_001)
    step = capture(lambda x: total[1:].add_(x * gain).sum())
    x = rushlight.ones(40_000)
    assert step(x) == 40_000
    earlier = total * 2
    gain.mul_(2)
    assert step(x) == 120_000
    array = gain.numpy()
    array[:] = 3
    assert step(gain) == 480_000 and earlier.sum() == 80_000
    with changed(threads=1):
        assert step(x) == 600_000


def test_an_argument_that_the_function_also_names():
    weight = rushlight.tensor([1.0, 2.0])
    function = capture(lambda x: x * weight)
    assert function(weight).tolist() == [1, 4]
    assert function(rushlight.ones(2)).tolist() == [1, 2]


def test_views_and_shared_memory_as_arguments():
    double = capture(lambda x: x.mul_(2)[1:])
    array, grid = np.ones(3, np.float32), rushlight.ones(3, 3)
    for argument in (rushlight.from_numpy(array), grid[1], grid[2], rushlight.from_numpy(array)):
        double(argument).add_(1)
    assert array.tolist() == [4, 7, 7] and grid.tolist() == [[1, 1, 1], [2, 3, 3], [2, 3, 3]]


def test_indices_and_divisors_are_checked_on_every_replay():
    table = rushlight.arange(5)
    look_up = capture(lambda i: table[i + 1] // i)
    assert look_up(rushlight.tensor([1, 2])).tolist() == [2, 1]
    assert look_up(rushlight.tensor([-2, 3])).tolist() == [-2, 1]
    with pytest.raises(IndexError, match="5"):
        look_up(rushlight.tensor([1, 4]))
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        look_up(rushlight.tensor([0, 1]))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x * x.sum().item(), "reads a tensor's elements"),
        (lambda x: x if x[0] > 0 else -x, "reads a tensor's elements"),
        (lambda x: x[x > 0], "depends on the data"),
        (lambda x: x.sort().values, "run on NumPy"),
        (lambda x: x + rushlight.rand(3), "random"),
        (lambda x: x.numpy(), "shares"),
        (lambda x: {x}, "returns a set"),
    ],
)
def test_refusals(function, cause):
    with pytest.raises(RuntimeError, match=f"capture cannot replay .*{cause}"):
        capture(function)(rushlight.ones(3))
    with counting() as grown:
        assert (rushlight.ones(3) * 2).sum().item() == 6
    assert grown["kernels_run"] == 0


def test_rebinding_is_refused_but_a_cache_may_be_filled():
    class Counter:
        total, table = rushlight.zeros(1), None

        @capture
        def add(self, x):
            self.total = self.total + x
            return self.total

        @capture
        def cached(self, x):
            self.table = rushlight.arange(2.0) if self.table is None else self.table
            return x * self.table

    counter, one = Counter(), rushlight.ones(1)
    assert [counter.cached(one * n).tolist() for n in (1, 2, 3)] == [[0, 1], [0, 2], [0, 3]]
    assert counter.add(one) == 1
    with pytest.raises(RuntimeError, match="keeps a new tensor"):
        counter.add(one)


def test_overlapping_writes_are_refused():
    add = capture(lambda x, y: x.add_(y))
    x = rushlight.ones(4)
    add(x[:2], rushlight.ones(2))
    with pytest.raises(RuntimeError, match="both as an argument and in another way"):
        add(x[1:3], x[:2])
    assert x.tolist() == [2, 2, 1, 1]


@pytest.mark.parametrize("is_quantized", [False, True])
def test_a_named_tensor_that_gets_other_data_is_followed(is_quantized):
    weight, other, seen = rushlight.full((2, 32), 127.0), rushlight.ones(1), []
    weight = rushlight.quantize(weight, "q8_0") if is_quantized else weight
    product = capture(lambda x: seen.append(1) or weight @ x)
    view, x = capture(lambda: weight[0]), rushlight.ones(32)
    assert product(x).tolist() == [4064, 4064] and view()[0] == 127
    weight.data *= 2
    other.data = rushlight.zeros(1)
    assert product(x).tolist() == [8128, 8128] and len(seen) == 1
    weight.data = rushlight.ones(2, 32)
    assert product(x).tolist() == [32, 32] and view()[0] == 1
    weight.set_(rushlight.zeros(1, 32))
    assert product(x).tolist() == product(x).tolist() == [0] and len(seen) == 3


@pytest.mark.parametrize(
    "function",
    [
        lambda given: given[0].t_(),
        lambda given: given[0].resize_(2),
        lambda given: given[0].set_(given[0] + 1),
        lambda given: given.append(given[0] * 2),
        lambda given: given[1].update(steps=1),
    ],
)
def test_changes_that_the_caller_would_not_see_are_refused(function):
    with pytest.raises(RuntimeError, match="changes a list or a dict that it is given, or an arg"):
        capture(function)([rushlight.ones(2, 3), {"steps": 0}])


def test_numpys_numbers_are_plain_values_and_a_defaultdict_is_not():
    scaled, x = capture(lambda x, factor: x * factor), rushlight.ones(1)
    assert [scaled(x, n).item() for n in np.array([2, 3, 2])] == [2, 3, 2]
    with pytest.raises(RuntimeError, match="takes a defaultdict"):
        scaled(x, defaultdict(list))
