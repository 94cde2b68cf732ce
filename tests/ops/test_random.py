import collections
import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import rushlight
from rushlight._kernel import philox
from rushlight._kernel.routine import Routine, Work
from rushlight._prims.routines import run_routine
from support import changed, counting, run_python, switching_often

COUNT = 200_003
UNLIKELY = 1e-4  # A seeded test fails below this p-value.


@pytest.fixture(autouse=True)
def seeded():
    rushlight.manual_seed(2011)


def values(tensor):
    return tensor.double().numpy(force=True).ravel()


def check_counts(samples, distribution):
    """Do a chi-square test of whole numbers, in bins of roughly equal probability."""
    edges = np.unique(distribution.ppf(np.linspace(0, 1, 41)[1:-1]))
    edges = edges[distribution.sf(edges) > 0]
    expected = np.diff(distribution.cdf(edges), prepend=0, append=1) * len(samples)
    observed = np.bincount(np.searchsorted(edges, samples), minlength=len(expected))
    assert (samples == np.floor(samples)).all()
    assert stats.chisquare(observed, expected).pvalue > UNLIKELY


def one_block(k):
    for number, word in enumerate(philox.block(k.argument(1), k.argument(2), k.argument(3))):
        (k.pointer(0, rushlight.uint64) + number).store(word)


@pytest.mark.parametrize(
    ("counter", "key", "answer"),
    [  # The known answers that Philox's authors publish with Random123.
        ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            [0xA4093822, 0x299F31D0],
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_philox_known_answers(counter, key, answer):
    arguments = tuple(np.array(key + counter, "<u4").view("<i8").tolist())
    words = rushlight.empty(4, dtype=rushlight.uint64)
    run_routine("block", Routine(((one_block, ()),), (Work(1),), arguments), [words])
    assert words.tolist() == answer


def test_rand_is_the_top_of_each_philox_word():
    rushlight.manual_seed(0)
    words = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert rushlight.rand(4).tolist() == [(word >> 8) / 2**24 for word in words]


CONTINUOUS = {
    "rand": (rushlight.rand_like, stats.uniform()),
    "randn": (rushlight.randn_like, stats.norm()),
    "uniform_": (lambda x: x.uniform_(-3, 5), stats.uniform(-3, 8)),
    "normal_": (lambda x: x.normal_(2, 0.5), stats.norm(2, 0.5)),
    "normal": (lambda x: rushlight.normal(x + 1, x + 3), stats.norm(1, 3)),
    "exponential_": (lambda x: x.exponential_(4), stats.expon(scale=0.25)),
    "cauchy_": (lambda x: x.cauchy_(1, 2), stats.cauchy(1, 2)),
    "log_normal_": (lambda x: x.log_normal_(1, 0.5), stats.lognorm(0.5, scale=math.e)),
}


@pytest.mark.parametrize("dtype", [rushlight.float32, rushlight.float64], ids=str)
@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_distributions(name, dtype):
    draw, distribution = CONTINUOUS[name]
    samples = draw(rushlight.zeros(COUNT, dtype=dtype))
    units = distribution.cdf(values(samples))
    assert samples.dtype is dtype
    assert stats.kstest(units, "uniform").pvalue > UNLIKELY
    assert 0 <= units.min() < 12 / COUNT and 0 <= 1 - units.max() < 12 / COUNT
    for lag in (1, 2, 3):  # Samples that share a block are independent.
        cells = np.histogram2d(units[:-3:4], units[lag : lag - 3 or None : 4], 8, [(0, 1)] * 2)[0]
        assert stats.chisquare(cells.ravel()).pvalue > UNLIKELY


DISCRETE = {
    "randint": (lambda x: rushlight.randint(-3, 10, x.shape), stats.randint(-3, 10)),
    "hundreds": (lambda x: rushlight.randint(1000, x.shape), stats.randint(0, 1000)),
    "random_": (lambda x: x.byte().random_(), stats.randint(0, 256)),
    # Taking a remainder of one word, or of two, would favour the first third of these.
    "32 bits": (lambda x: rushlight.randint(3 << 30, x.shape) >> 30, stats.randint(0, 3)),
    "64 bits": (lambda x: x.long().random_(-1 << 63, 1 << 62) >> 62, stats.randint(-2, 1)),
    "low bits": (lambda x: rushlight.randint(3 << 61, x.shape) % 12, stats.randint(0, 12)),
    "all bits": (lambda x: x.long().random_(-1 << 63, None) >> 60, stats.randint(-8, 8)),
    "bernoulli_": (lambda x: x.bool().bernoulli_(0.3), stats.bernoulli(0.3)),
    "bernoulli": (lambda x: (x + 0.9).bernoulli(), stats.bernoulli(0.9)),
    "geometric_": (lambda x: x.int().geometric_(0.2), stats.geom(0.2)),
    **{
        f"poisson {rate}": (lambda x, rate=rate: rushlight.poisson(x + rate), stats.poisson(rate))
        for rate in (0.125, 3, 9.875, 10, 37.5, 1e6)
    },
}


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_distributions(name):
    draw, distribution = DISCRETE[name]
    check_counts(values(draw(rushlight.zeros(COUNT))), distribution)


def test_poisson_lanes_keep_their_own_rates():
    counts = rushlight.poisson(rushlight.tensor([0.0, 2.0, 50.0]).repeat(50_000, 1))
    assert not counts[:, 0].any()
    check_counts(values(counts[:, 1]), stats.poisson(2))
    check_counts(values(counts[:, 2]), stats.poisson(50))


def test_complex_samples_have_independent_parts():
    normal = rushlight.randn(COUNT, dtype=rushlight.complex64).numpy(force=True)
    assert stats.kstest(abs(normal) ** 2, "expon").pvalue > UNLIKELY
    assert stats.kstest(np.angle(normal), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > UNLIKELY
    uniform = rushlight.rand(COUNT, dtype=rushlight.complex128).numpy(force=True)
    assert stats.kstest(uniform.real + uniform.imag, stats.triang(0.5, 0, 2).cdf).pvalue > UNLIKELY


def test_every_permutation_is_equally_likely():
    counts = collections.Counter(tuple(rushlight.randperm(4).tolist()) for _ in range(6000))
    assert len(counts) == 24 and stats.chisquare(list(counts.values())).pvalue > UNLIKELY
    order = rushlight.randperm(COUNT).numpy(force=True)
    assert (np.sort(order) == np.arange(COUNT)).all()
    assert stats.pearsonr(order, np.arange(COUNT)).pvalue > UNLIKELY


def test_multinomial_of_no_rows_needs_no_categories():
    assert rushlight.ones(0, 0).multinomial(2, True).shape == (0, 2)
    with pytest.raises(RuntimeError, match="weights"):
        rushlight.ones(2, 0).multinomial(2, True)


def test_multinomial():
    weights = rushlight.tensor([1.0, 0.0, 2.0, 5.0])
    chances = np.array([1, 2, 5]) / 8
    pairs = weights.expand(40_000, 4).multinomial(2).numpy(force=True)
    singles = weights.expand(40_000, 4).multinomial(1).numpy(force=True)
    for draws in (weights.multinomial(40_000, True).numpy(force=True), singles[:, 0], pairs[:, 0]):
        counts = np.bincount(draws)
        assert counts[1] == 0
        assert stats.chisquare(counts[[0, 2, 3]], chances * 40_000).pvalue > UNLIKELY
    seconds = np.bincount(pairs[pairs[:, 0] == 3, 1])
    assert len(seconds) == 3
    assert stats.binomtest(seconds[0], seconds.sum(), 1 / 3).pvalue > UNLIKELY


@pytest.mark.parametrize("name", ["bfloat16", "float16", "float32", "float64"])
def test_a_sample_never_equals_the_open_bound(name):
    dtype = getattr(rushlight, name)
    step = rushlight.finfo(dtype).eps
    for count in (2000, 200_000):
        x = rushlight.empty(count, dtype=dtype)
        for low, high in ((0, 8), (-8, -1), (-1, 0), (1, 1 + 2 * step)):
            samples = values(x.uniform_(low, high))
            assert low <= samples.min() < samples.max() < high
    assert values(x.uniform_(3, 3)).tolist() == [3] * count


def test_whole_floats_stay_in_range_where_they_are_sparse():
    samples = values(rushlight.randint(257, 264, (1000,), dtype=rushlight.bfloat16))
    assert set(samples) == {258, 260, 262}


def draws(count):
    rushlight.manual_seed(5)
    tensors = [
        rushlight.rand(count),
        rushlight.randn(count),
        rushlight.randint(1000, (count,)),
        rushlight.poisson(rushlight.arange(count) % 30.0),
        rushlight.rand(3),
    ]
    return [tensor.numpy(force=True).tobytes() for tensor in reversed(tensors)]


@pytest.mark.parametrize("count", [3, 70_001])
def test_the_numbers_do_not_depend_on_the_controls(count):
    expected = draws(count)
    for controls in ({"small": 0}, {"small": 1 << 20}, {"fuse": False}, {"threads": 3}):
        with changed(**controls):
            assert draws(count) == expected, controls


def test_counters_are_reserved_at_the_call():
    first, second = rushlight.rand(70_000), rushlight.rand(70_000)
    rushlight.manual_seed(2011)
    rushlight.evaluate(second)
    assert rushlight.cat([first, second]).equal(rushlight.rand(140_000))


def test_new_seeds_sizes_and_parameters_compile_nothing():
    rushlight.evaluate(rushlight.empty(70_001).normal_(1, 2))
    with counting() as grown:
        rushlight.manual_seed(2**64 - 1)
        rushlight.evaluate(rushlight.empty(90_001).normal_(3, 4))
    assert grown["kernels_compiled"] == 0


def test_generators_are_independent_and_can_be_restored():
    generator, before = rushlight.Generator().manual_seed(3), rushlight.get_rng_state()
    rushlight.rand(5, generator=generator)
    twin, state = copy.deepcopy(generator), generator.get_state()
    expected = rushlight.randn(7, generator=generator)
    assert rushlight.randn(7, generator=twin).equal(expected)
    assert rushlight.randn(7, generator=generator.set_state(state)).equal(expected)
    assert rushlight.get_rng_state().equal(before)


def test_each_process_has_its_own_seed():
    source = "import rushlight; print(rushlight.initial_seed())"
    assert int(run_python(source).stdout) != int(run_python(source).stdout)


def test_filling_a_view_leaves_the_rest():
    x = rushlight.zeros(301, 517)
    x[::-1, 1::2].uniform_(**{"from": 1, "to": 2})
    assert not x[:, ::2].any() and (x[:, 1::2] >= 1).all()


def test_overloads():
    assert rushlight.randint(low=4, high=5, size=(2,)).tolist() == [4, 4]
    assert rushlight.randint(1, size=[2]).tolist() == [0, 0]
    assert rushlight.randint(4, 5, size=()).item() == 4
    assert rushlight.empty(2).random_(1).tolist() == [0, 0]
    assert rushlight.empty(2).random_(4, to=5).tolist() == [4, 4]
    assert rushlight.normal(2, 0, size=(1,)).tolist() == [2]
    assert rushlight.normal(2.0, rushlight.zeros(1)).tolist() == [2]
    out = rushlight.empty(0, dtype=rushlight.float64)
    assert rushlight.rand(2, 3, out=out) is out and not out.equal(out.float().double())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.uniform_(2, 1), "uniform_: .* from 2.0 to 1.0"),
        (lambda x: x.uniform_(0, math.inf), "uniform_: .* exceeds"),
        (lambda x: x.normal_(0, -1), "normal_: std .* -1"),
        (lambda x: x.exponential_(0), "exponential_: lambd .* 0"),
        (lambda x: x.geometric_(1), "geometric_: p .* 1"),
        (lambda x: x.bernoulli_(x + 1.5), "bernoulli_: .* one is 1.5"),
        (lambda x: x.byte().random_(300), "random_: .* 0 to 255"),
        (lambda x: x.random_(3, 3), "random_: .* from 3"),
        (lambda x: x[:1].expand(3).normal_(), "normal_: .* share one memory location"),
        (lambda x: x.long().normal_(), "normal_: torch.int64"),
        (lambda x: rushlight.poisson(x - 2), "poisson: .* one is -2"),
        (lambda x: x.multinomial(1), "multinomial: .* all 0"),
        (lambda x: (x / x).multinomial(1), "multinomial: .* one is nan"),
        (lambda x: rushlight.randperm(257, dtype=rushlight.uint8), "randperm: .* 257"),
    ],
)
def test_a_failed_call_changes_nothing(call, message):
    x, state = rushlight.zeros(4), rushlight.get_rng_state()
    with pytest.raises(RuntimeError, match=message):
        call(x)
    assert not x.any() and rushlight.get_rng_state().equal(state)


def test_an_argument_of_the_wrong_class_is_a_type_error():
    for fill in (rushlight.ones(2).normal_, rushlight.ones(2).cauchy_):
        with pytest.raises(TypeError, match="must be real numbers"):
            fill(1j)
    with pytest.raises(TypeError, match="dtype must be"):
        rushlight.randperm(2, dtype="int64")


@pytest.mark.parametrize("enabled", [False, True])
def test_a_fork_puts_the_generator_back_even_after_an_error(enabled):
    expected = rushlight.rand(COUNT, generator=rushlight.default_generator.clone_state())
    with pytest.raises(KeyError), rushlight.random.fork_rng([], enabled):
        pending = rushlight.rand(COUNT)
        rushlight.manual_seed(99)
        raise KeyError
    assert rushlight.rand(COUNT).equal(expected) is enabled
    assert pending.equal(expected)


def test_a_generator_is_pickled_as_its_seed_and_counter():
    generator = rushlight.Generator().manual_seed(-5)
    rushlight.rand(9, generator=generator)
    assert generator.__getstate__() == {
        "device": generator.device,
        "_seed": 2**64 - 5,
        "_counter": 3,
    }
    twins = pickle.loads(pickle.dumps(generator)), copy.copy(generator)
    expected = rushlight.rand(3, generator=generator)
    assert all(rushlight.rand(3, generator=twin).equal(expected) for twin in twins)


def test_threads_never_draw_the_same_numbers():
    def draw(sizes):
        return [rushlight.rand(size, dtype=rushlight.float64)[0].item() for size in sizes]

    with switching_often(1e-6), ThreadPoolExecutor(3) as pool:
        # Two replay natively, and one never does.
        found = list(pool.map(draw, ([2] * 3000, [4] * 3000, range(1, 1001))))
    assert len(set().union(*found)) == 7000


def test_more_categories_than_float32_can_count():
    weights = rushlight.zeros(2**24 + 3)
    weights[-2] = 1
    assert weights.multinomial(3, True).tolist() == [2**24 + 1] * 3
