"""Tensors print character for character as PyTorch's do."""

import math
import operator
import random

import pytest
import torch

import rushlight
from support import counting, from_torch

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
OTHERS = [torch.complex64, torch.complex128, torch.int64, torch.int8, torch.uint32, torch.bool]


@pytest.fixture(autouse=True)
def default_options():
    yield
    for library in (rushlight, torch):
        library.set_printoptions(profile="default")
        library.set_default_dtype(library.float32)


def random_numbers(choose, shape):
    spread = torch.rand(shape, dtype=torch.float64) * choose.choice([0, 0, 2, 6])
    numbers = (torch.rand(shape, dtype=torch.float64) + 0.2) * 10 ** (
        spread + choose.randint(-6, 8)
    )
    numbers = numbers.round() if choose.random() < 0.3 else numbers
    numbers = numbers * torch.randn(shape).sign() if choose.random() < 0.6 else numbers
    for special in (0.0, -0.0, math.nan, math.inf, -math.inf):
        if choose.random() < 0.12:
            numbers = numbers.masked_fill(torch.rand(shape) < choose.choice([0.2, 1]), special)
    return numbers


def random_tensor(choose):
    rank = choose.randint(0, 4)
    sizes = [0, *[1, 2, 3, 6, 7, 12] * 3, *[40, 150] * (rank < 3) * 3]
    shape = [choose.choice(sizes) for _ in range(rank)]
    dtype, numbers = choose.choice(FLOATS * 2 + OTHERS), random_numbers(choose, shape)
    if dtype.is_complex:
        numbers = torch.complex(numbers, random_numbers(choose, shape))
    return numbers.to(dtype).permute(choose.sample(range(rank), rank))


def assert_prints_alike(tensor):
    assert repr(from_torch(tensor)) == repr(tensor)


@pytest.mark.parametrize("seed", range(5))
def test_random_tensors(seed):
    choose = random.Random(seed)
    torch.manual_seed(seed)
    for _ in range(100):
        assert_prints_alike(random_tensor(choose))


@pytest.mark.parametrize("seed", range(5))
def test_random_options(seed):
    choose = random.Random(seed)
    torch.manual_seed(seed)
    for _ in range(100):
        options = {
            "profile": choose.choice([None, "default", "short"]),
            "precision": choose.choice([None, 0, 1, 8]),
            "threshold": choose.choice([None, 0, 5, 50]),
            "edgeitems": choose.choice([None, 0, 1, 2, 4]),
            "linewidth": choose.choice([None, 5, 30, 61, 200]),
            "sci_mode": choose.choice([None, None, True, False]),
        }
        rushlight.set_printoptions(**options)
        torch.set_printoptions(**options)
        assert_prints_alike(random_tensor(choose))


@pytest.mark.parametrize("default", ["float32", "float64", "float16"])
def test_the_default_dtype_goes_without_saying(default):
    for library in (rushlight, torch):
        library.set_default_dtype(getattr(library, default))
    for dtype in FLOATS + OTHERS:
        assert_prints_alike(torch.ones(2, dtype=dtype))
        assert_prints_alike(torch.ones(0, dtype=dtype))


def test_the_full_profile_shows_everything():
    for library in (rushlight, torch):
        library.set_printoptions(profile="full")
    assert_prints_alike(torch.arange(1500))


def test_a_huge_tensor_is_not_copied():
    x = rushlight.arange(8.0).view(8, 1, 1).expand(8, 1 << 20, 1 << 20)
    with counting() as grown:
        text = str(x)
    assert text == str(torch.arange(8.0).view(8, 1, 1).expand(8, 1 << 20, 1 << 20))
    assert grown["bytes_allocated"] < 10_000


def test_negative_strides():
    x = torch.randn(50, 60)
    assert repr(from_torch(x)[::-1, ::-2]) == repr(x.flip(0, 1)[:, ::2])


def test_format():
    x = rushlight.tensor([2.5])
    assert f"{x[0]:6.2f} {x[0]} {x} {x.long()[0]:03d}" == "  2.50 2.5 tensor([2.5000]) 002"
    with pytest.raises(TypeError):
        format(x, ".2f")


@pytest.mark.parametrize("options", [{"precision": 2.5}, {"edgeitems": 1.0}, {"linewidth": "80"}])
def test_a_bad_option_is_refused_before_it_breaks_printing(options):
    with pytest.raises(TypeError, match=next(iter(options))):
        rushlight.set_printoptions(**options)
    assert repr(rushlight.tensor([0.5])) == "tensor([0.5000])"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "name",
    ["svd", "qr", "slogdet", "frexp", "geqrf", "aminmax", "sort"]
    + [f"linalg.{name}" for name in ("svd", "qr", "slogdet", "eig", "eigh", "lu", "inv_ex")],
)
def test_named_results_print_as_pytorchs(name):
    ours, theirs = (
        operator.attrgetter(name)(lib)(lib.tensor([[2.0]])) for lib in (rushlight, torch)
    )
    assert repr(ours) == repr(theirs)
