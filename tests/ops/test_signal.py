"""Fourier transforms and windows, beside PyTorch."""

import itertools

import numpy as np
import pytest
import torch

import rushlight
from support import both, changed, counting, from_torch, same, to_torch, working_on

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch's, about windows.

KINDS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]


def noise(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(0))


def signal_for(kind, *shape):
    return noise(*shape, dtype=torch.float32 if kind in ("rfft", "ihfft") else torch.complex64)


def agree(function, *inputs):
    """Compare strides as well as values."""
    assert both(function, *inputs).stride() == function(torch, *inputs).stride()


@pytest.mark.parametrize("kind", KINDS)
def test_large_transforms(kind):
    x = signal_for(kind, 301, 517)
    for dim, n in [(-1, None), (0, 400), (1, 99)]:
        agree(lambda lib, x, n=n, dim=dim: getattr(lib.fft, kind)(x, n, dim, "ortho"), x)
    agree(lambda lib, x: getattr(lib.fft, f"{kind}2")(x, norm="ortho"), x)
    agree(lambda lib, x: getattr(lib.fft, kind)(x, norm="ortho"), signal_for(kind, 70_001))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dims", [(1,), (2, 0), (0, 3, 1), None])
def test_layout_follows_a_permuted_input(kind, dims):
    x = signal_for(kind, 4, 5, 6, 7).permute(2, 0, 3, 1)
    agree(lambda lib, x: getattr(lib.fft, f"{kind}n")(x, dim=dims, norm="ortho"), x)


@pytest.mark.parametrize("kind", KINDS)
def test_bits_do_not_depend_on_threads(kind):
    x, results = from_torch(signal_for(kind, 301, 517)), []
    for threads in (1, 3):
        with changed(threads=threads):
            results.append(to_torch(getattr(rushlight.fft, f"{kind}2")(x)))
    assert torch.equal(*results)


def test_pending_reversed_and_expanded_inputs():
    x = noise(40, 301)
    same(rushlight.fft.rfft((from_torch(x) / 8)[:, ::-1]), torch.fft.rfft((x / 8).flip(1)))
    both(lambda lib, x: lib.fft.ifft(x.expand(3, -1)), x[0])


@pytest.mark.parametrize("dtype", [rushlight.uint16, rushlight.uint64, rushlight.bool])
def test_integers_take_the_default_type(dtype):
    same(rushlight.fft.rfft(rushlight.ones(4, dtype=dtype)), torch.fft.rfft(torch.ones(4)))


def test_the_result_is_the_callers_own():
    array = np.arange(8, dtype=np.complex64)
    spectrum = rushlight.fft.fft(rushlight.from_numpy(array))
    doubled = spectrum * 2
    spectrum[1:] = 0
    same(doubled, np.fft.fft(np.arange(8, dtype=np.complex64)) * 2)
    assert spectrum.numpy().tolist() == [28] + [0] * 7
    assert array.tolist() == list(range(8))


def test_empty_batches_and_padded_empty_signals():
    assert rushlight.fft.rfft(rushlight.ones(0, 8)).shape == (0, 5)
    both(lambda lib, x: lib.fft.fft(x, n=3), torch.ones(2, 0))
    both(lambda lib, x: lib.fft.fftn(x), torch.tensor(2.0))


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
@pytest.mark.parametrize("n", [0, 1, 2, 5, 70_001])
def test_frequencies(name, n):
    both(lambda lib: getattr(lib.fft, name)(n, 0.25))
    both(lambda lib: getattr(lib.fft, name)(n, out=lib.empty(0, dtype=lib.float64)))


@pytest.mark.parametrize("name", ["hann", "hamming", "blackman", "bartlett", "kaiser"])
@pytest.mark.parametrize("periodic", [True, False])
def test_windows(name, periodic):
    ours, theirs = (getattr(library, f"{name}_window") for library in (rushlight, torch))
    for length in (0, 1, 2, 7, 400, 70_001):
        exact = theirs(length, periodic, dtype=torch.float64)
        same(ours(length, periodic, dtype=rushlight.float64), exact, rtol=0, atol=1e-11)
        same(ours(length, periodic, device="cpu"), exact.float(), rtol=2e-7, atol=1e-11)
    same(ours(7, periodic, dtype=rushlight.bfloat16), theirs(7, periodic).bfloat16())


def test_window_parameters():
    both(lambda lib: lib.hamming_window(9, True, 0.6, 0.3))
    both(lambda lib: lib.kaiser_window(9, periodic=False, beta=5))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"onesided": False},
        {"return_complex": False},
        {"pad_mode": "constant"},
        {"pad_mode": "replicate"},
        {"pad_mode": "circular"},
        {"center": False},
        {"center": False, "align_to_window": True},
    ],
    ids=str,
)
def test_stft(options):
    options = {"normalized": True, "return_complex": True} | options
    window = torch.hann_window(300)
    agree(lambda lib, x, w: lib.stft(x, 400, 160, 300, w, **options), noise(3, 20_001), window)


@pytest.mark.parametrize(
    ("n_fft", "hop", "width", "length"),
    [(512, 128, 512, 21_000), (401, 163, 333, None), (401, 163, 333, 9_000), (8, 1, 8, None)],
)
def test_istft(n_fft, hop, width, length):
    x, window = noise(2, 20_001), torch.hamming_window(width)
    spectra = x.stft(n_fft, hop, width, window, return_complex=True)
    both(lambda lib, s, w: lib.istft(s, n_fft, hop, width, w, length=length), spectra, window)


def test_istft_undoes_a_complex_stft(either_path):
    x, window = noise(301, dtype=torch.complex128), rushlight.hann_window(32).double()
    spectra = from_torch(x).stft(32, window=window)
    same(spectra.istft(32, window=window, length=301, return_complex=True), x)


def test_kernels_do_not_grow_with_the_frames():
    def kernels(points):
        x, window = rushlight.ones(points), rushlight.hann_window(256)
        with counting() as grown:
            spectra = x.stft(256, window=window, return_complex=True)
            rushlight.evaluate(spectra.istft(256, window=window))
        return grown["kernels_run"]

    assert kernels(160_000) <= kernels(40_000) + 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("fft.fft(x, n=0)", RuntimeError, "fft: .*at least 1 point, not 0"),
        ("fft.irfft(x, n=-1)", RuntimeError, "irfft: .*not -1"),
        ("fft.fft(x, norm='unit')", RuntimeError, "'ortho', not 'unit'"),
        ("fft.fft(x.half())", RuntimeError, "float16 is not supported"),
        ("fft.rfft(x.cfloat())", RuntimeError, "must be real"),
        ("fft.fft(x[0])", IndexError, "no dimensions"),
        ("fft.fft2(x)", IndexError, "fft2: dimension -2"),
        ("fft.fftn(x, dim=(0, -1))", RuntimeError, "more than once"),
        ("fft.fftn(x, s=(2, 2))", RuntimeError, "s has 2 sizes"),
        ("fft.fft(x, out=empty(0))", RuntimeError, "cannot be cast"),
        ("fft.fft([1.0])", TypeError, "expected a tensor"),
        ("fft.fftfreq(4, dtype=int32)", RuntimeError, "floating-point type, not torch.int32"),
        ("hann_window(-1)", RuntimeError, "hann_window: .*not -1"),
        ("stft(x, 8)", RuntimeError, "needs return_complex"),
        ("stft(x, 32, center=False, return_complex=True)", RuntimeError, "signal's 16 points"),
        ("stft(x, 8, window=x, return_complex=True)", RuntimeError, r"\[8\], not \[16\]"),
        ("stft(x, 8, 0, return_complex=True)", RuntimeError, "hop_length"),
        ("istft(x, 8)", RuntimeError, "must be complex"),
        ("istft(x.view(4, 4).cfloat(), 8)", RuntimeError, "need 5 rows, not 4"),
        ("istft(x.view(4, 4).cfloat(), 6, 2, 6, hann_window(6), False)", RuntimeError, "overlap"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error):
        eval(call, vars(torch) | {"x": torch.ones(16)})
    with pytest.raises(error, match=message):
        eval(call, vars(rushlight) | {"x": rushlight.ones(16)})


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "ihfft", "fft2", "ifft2", "rfft2"])
@pytest.mark.parametrize("shape", [(4, 6), (5, 7), (1, 2), (8, 400)])
def test_a_negative_real_term_has_pytorchs_phase(name, shape):
    x = torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0)) - 1
    both(lambda lib, x: getattr(lib.fft, name)(x).angle(), x)


@pytest.mark.parametrize("n", [37, 100, 20_001])
def test_frequencies_have_pytorchs_bits(n):
    both(lambda lib: (lib.fft.fftfreq(n), lib.fft.rfftfreq(n, 1 / 16_000)), exact=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=str)
def test_every_short_length(kind, dtype, either_path):
    x = noise(3, 97, dtype=dtype.to_real() if kind in ("rfft", "ihfft") else dtype)
    error = 50 * torch.finfo(dtype).eps
    for n, norm in zip([*range(1, 40), 49, 81, 256], itertools.cycle([None, "forward", "ortho"])):
        theirs = getattr(torch.fft, kind)(x, n, norm=norm)
        ours = getattr(rushlight.fft, kind)(from_torch(x), n, norm=norm)
        same(ours, theirs, rtol=0, atol=error * float(theirs.abs().max()))


@pytest.mark.parametrize("length", [2, 5, 6, 7, 8, 30])
def test_short_transforms_of_constants_and_impulses_are_exact(length):
    with working_on("cpu"):
        assert rushlight.fft.fft(rushlight.ones(length)).tolist() == [length] + [0] * (length - 1)
        spike = rushlight.tensor([1.0] * (length - 1) + [torch.inf])
        assert rushlight.fft.rfft(spike)[0].item() == torch.inf


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("kind", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
@pytest.mark.parametrize(
    ("shape", "dim"),
    [
        ((131, 8), 1),
        ((37, 400), 1),
        ((1, 4096), 1),
        ((9, 270), 1),
        ((3, 120, 19), 1),
        ((90, 64), 0),
    ],
)
def test_a_transform_in_each_lane(dtype, kind, shape, dim):
    dtypes = [dtype] if kind in ("rfft", "ihfft") else [dtype, dtype.to_complex()]
    for own, norm in zip(dtypes, ("ortho", None), strict=False):
        x, options = torch.randn(shape, dtype=own), {"n": shape[dim], "dim": dim, "norm": norm}
        expected = getattr(torch.fft, kind)(x, **options).resolve_conj()
        with rushlight.profile() as profile:
            result = getattr(rushlight.fft, kind)(from_torch(x), **options)
        assert "fourier" in str(profile)
        error = 20 * torch.finfo(dtype).eps * expected.abs().mean().item()
        same(result, expected, rtol=0, atol=error)


@pytest.mark.parametrize("kind", ["fftn", "ifftn", "rfftn", "irfftn", "hfftn", "ihfftn"])
def test_transforms_in_lanes_along_several_dimensions(kind):
    x = torch.randn(2, 12, 30, 33 if kind in ("irfftn", "hfftn") else 32, dtype=torch.float64)
    both(lambda lib, x: getattr(lib.fft, kind)(x, dim=(1, 2, 3)).resolve_conj(), x)


def test_constants_have_no_other_frequency():
    spectrum = rushlight.fft.rfft(rushlight.full((16, 600), 0.1))
    assert spectrum[:, 1:].abs().max() == 0
