"""Tensors on a GPU: where they land, how they move, and what raises."""

import copy
import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import rushlight
from rushlight import cuda, nn
from rushlight._backends.cuda.memory import pool
from support import counting, same

pytestmark = pytest.mark.usefixtures("gpu")
GPU = rushlight.device("cuda:0")


def numbers(*shape, **options):
    return rushlight.arange(float(np.prod(shape)), **options).view(shape)


@pytest.mark.parametrize("device", ["cuda", "cuda:0", 0, GPU])
def test_every_spelling_of_a_device(device):
    made = [
        rushlight.ones(2, device=device),
        rushlight.ones(2).to(device),
        rushlight.ones(2).cuda(device),
        rushlight.tensor([1.0, 1.0], device=device),
        rushlight.as_tensor(np.ones(2, "f4"), None, device),
        rushlight.ones_like(rushlight.empty(2), device=device),
    ]
    for each in made:
        assert (each.device, each.is_cuda, each.is_cpu, each.get_device()) == (GPU, True, False, 0)
        assert each.tolist() == [1, 1]


def test_results_follow_their_operands_unless_told():
    x = numbers(2, 3, device="cuda")
    assert x.to("cuda") is x.cuda() is rushlight.as_tensor(x) is x
    followers = [x.new_zeros(2), x.new_tensor([1]), x.new(2), rushlight.rand_like(x), x[:0] + 1]
    followers += [rushlight.tensor(x), rushlight.ones(1).type_as(x), rushlight.ones(1).to(x)]
    followers += [x.new_tensor(rushlight.ones(1)), rushlight.zeros(6, out=x.new_empty(0))]
    assert all(each.is_cuda for each in followers)
    others = [x.new_ones(1, device="cpu"), rushlight.tensor(x, device="cpu"), x.cpu()]
    assert all(each.is_cpu for each in (*others, x.type(rushlight.FloatTensor)))
    assert x.type() == "torch.cuda.FloatTensor"
    assert x.cpu().type("torch.cuda.IntTensor").type() == "torch.cuda.IntTensor"


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.permute(2, 0, 1),
        lambda x: x[1:, ::2],
        lambda x: x[1],
        lambda x: x[:1].expand(5, 3, 4),
        lambda x: x[:, :0],
        lambda x: x[1, 2, 3],
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64", "bool"])
def test_moving_keeps_values_and_memory_order(view, dtype):
    expected = view(torch.arange(24.0).view(2, 3, 4).to(getattr(torch, dtype))).clone()
    host = numbers(2, 3, 4).to(getattr(rushlight, dtype))
    for result in (view(host).cuda(), view(host.cuda()).cpu()):
        same(result, expected, exact=True)
        assert result.stride() == expected.stride() or not expected.numel()
    same(view(host.cuda()), expected, exact=True)


def test_reversed_views_move():
    assert (
        numbers(4)[::-1].cuda().tolist() == numbers(4).cuda()[::-1].cpu().tolist() == [3, 2, 1, 0]
    )


def test_a_copy_takes_the_values_at_the_call():
    array = np.ones(4, "f4")
    x = rushlight.from_numpy(array).to("cuda", non_blocking=True)
    array[:] = 2
    host = x.cpu()
    x += 5
    assert (host.tolist(), x.tolist()) == ([1] * 4, [6] * 4)


def test_copy_crosses_devices_converting_and_broadcasting():
    x, host = rushlight.zeros(2, 3, device="cuda"), rushlight.zeros(2, 3, dtype=rushlight.int32)
    alias = x[1]
    x.copy_(rushlight.tensor([1, 2, 3]))
    x[:, 0].copy_(rushlight.tensor([7.5, 8.5]))
    x[0, 1:] = rushlight.tensor([4.0, 5.0])
    earlier = host + 0
    host.copy_(x)
    host[:, 2] = x[:, 0]
    assert alias.tolist() == [8.5, 2, 3]
    assert (host.tolist(), earlier.sum().item()) == ([[7, 4, 7], [8, 2, 8]], 0)


@pytest.mark.parametrize(
    "mix",
    [
        lambda x, h: x + h,
        lambda x, h: h * x,
        lambda x, h: x @ h,
        lambda x, h: x.add_(h),
        lambda x, h: h.add_(x),
        lambda x, h: h[0, 0].add_(x[0, 0]),
        lambda x, h: rushlight.cat([x, h]),
        lambda x, h: rushlight.stack([x[0, 0], h[0, 0]]),
        lambda x, h: rushlight.add(x, x, out=h),
        lambda x, h: rushlight.sum(x, 0, out=h[0, 0]),
        lambda x, h: rushlight.ones(2, 2, device="cuda", out=h),
        lambda x, h: x.gather(0, h.long()),
        lambda x, h: h[x.long()],
        lambda x, h: x.index_put_((h[0].long(),), h),
        lambda x, h: nn.Linear(2, 2)(x),
        lambda x, h: x.equal(h),
    ],
)
def test_mixed_devices_raise_at_the_call(mix):
    x, host = rushlight.ones(2, 2, device="cuda"), rushlight.ones(2, 2)
    with pytest.raises(RuntimeError, match="same device"):
        mix(x, host)
    assert x.tolist() == host.tolist() == [[1, 1], [1, 1]]


def test_the_mixes_that_pytorch_allows():
    x, two = numbers(4, device="cuda"), rushlight.tensor(2.0)
    assert (two * x).tolist() == (x * two).tolist() == [0, 2, 4, 6]
    assert x[rushlight.tensor([3, 0])].tolist() == x[[3, 0]].tolist() == [3, 0]
    x[rushlight.tensor([True, False, False, True])] = two
    assert x.tolist() == [2, 1, 2, 2]
    assert two.expand_as(x).is_cpu
    assert x.view_as(rushlight.empty(2, 2)).is_cuda


def test_bad_devices_and_host_only_uses_raise():
    x = rushlight.ones(2, device="cuda")
    with pytest.raises(RuntimeError, match=r"'cuda:99' is not available: .*numbered from 0"):
        x.to("cuda:99")
    for export in (rushlight.Tensor.numpy, np.asarray):
        with pytest.raises(TypeError, match=r"cuda:0.*cpu\(\)"):
            export(x)
    assert x.numpy(force=True).tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="only a tensor on the CPU can be pinned"):
        x.pin_memory()
    with pytest.raises(AssertionError, match="'device'"):
        rushlight.testing.assert_close(x, x.cpu())


def test_small_chains_fuse_and_the_host_keeps_its_small_path():
    x, host = rushlight.ones(5, device="cuda"), rushlight.ones(5)
    rushlight.evaluate(x, host)
    with counting() as grown:
        y = (x * 3 + 1).sum()
        assert "kernel 1 of 1" in rushlight.explain(y)
        assert y.item() == (host * 3 + 1).sum().item() == 20
    assert grown["kernels_run"] == 1


def test_the_default_device_applies_to_factories_alone():
    with rushlight.device("cuda"):
        assert rushlight.get_default_device() == GPU
        made = [rushlight.ones(1), rushlight.tensor([1]), rushlight.randn(1), nn.Linear(1, 1).bias]
        host = rushlight.ones(3, device="cpu")
        kept = [
            host.cumsum(0),
            host[[0]],
            rushlight.from_numpy(np.ones(1)),
            rushlight.get_rng_state(),
        ]
    assert all(each.is_cuda for each in made)
    assert all(each.is_cpu for each in (*kept, rushlight.ones(1)))


@pytest.mark.parametrize("count", [3, 1001])
def test_random_numbers_are_the_cpus(count):
    def draw(device):
        rushlight.manual_seed(5)
        own = rushlight.Generator(device).manual_seed(1)
        return [
            rushlight.randn(count, device=device).tolist(),
            rushlight.randperm(count, device=device).tolist(),
            rushlight.rand(count, generator=own, device=device).tolist(),
        ]

    assert draw("cuda") == draw("cpu")


def test_printing():
    assert repr(rushlight.ones(2, dtype=rushlight.int8, device="cuda")) == (
        "tensor([1, 1], device='cuda:0', dtype=torch.int8)"
    )
    assert repr(rushlight.empty(0, 2, device="cuda")) == "tensor([], device='cuda:0', size=(0, 2))"
    assert repr(numbers(2000).cuda()).startswith(repr(numbers(2000))[:-1])


def test_modules_move():
    model = nn.Sequential(
        nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(8, 3)
    ).eval()
    x, state = rushlight.randn(2, 1, 4, 4), copy.deepcopy(model.state_dict())
    expected = model(x)
    model.cuda().to(rushlight.float64).float().load_state_dict(state)
    assert all(each.is_cuda for each in model.state_dict().values())
    rushlight.testing.assert_close(model(x.cuda()).cpu(), expected)
    assert all(each.is_cpu for each in model.cpu().state_dict().values())


def test_copies_pickles_and_files_keep_the_device(tmp_path):
    x, stream = numbers(2, 3, device="cuda") * 2, io.BytesIO()
    pair = {"x": x, "row": x[1]}
    rushlight.save(pair, stream)

    def load(**options):
        return rushlight.load(io.BytesIO(stream.getvalue()), **options)

    for twin in (copy.deepcopy(pair), pickle.loads(pickle.dumps(pair, 5)), load(map_location=GPU)):
        assert twin["x"].device == GPU
        twin["row"].zero_()
        assert twin["x"].tolist() == [[0, 2, 4], [0, 0, 0]]
    assert load(map_location="cpu")["x"].is_cpu
    assert load(map_location={"cuda:0": "cpu"})["row"].tolist() == [6, 8, 10]
    rushlight.save({"x": x}, tmp_path / "x.safetensors")
    assert rushlight.load(tmp_path / "x.safetensors", map_location="cuda")["x"].equal(x)


@pytest.mark.parametrize("scheme", ["int8", "q4_0"])
@pytest.mark.parametrize("rows", [1, 20])
def test_quantized_tensors_stay_quantized(scheme, rows):
    floats, x = rushlight.randn(8, 64), rushlight.randn(rows, 64)
    host = floats.quantize(scheme)
    for weights in (host.cuda(), floats.cuda().quantize(scheme)):
        assert (weights.is_quantized, weights.nbytes, weights.device) == (True, host.nbytes, GPU)
        assert weights.cpu().is_quantized
        assert weights.cpu().tolist() == weights.tolist() == host.tolist()
        found = (x.cuda() @ weights.T).cpu()
        rushlight.testing.assert_close(found, x @ host.T, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("alignment", [64, 4096])
def test_pitched_memory_and_pointers(alignment):
    x = rushlight.empty_pitched(3, 5, alignment=alignment, device="cuda").copy_(numbers(3, 5))
    assert (x.device, x.stride(), x.data_ptr() % alignment) == (GPU, (alignment // 4, 1), 0)
    options = {"dtype": x.dtype, "device": "cuda", "owner": x}
    alias = rushlight.from_pointer(x.data_ptr(), (3, 5), x.stride(), **options)
    before = x + 0
    alias.mul_(2)
    assert (x.tolist(), before.tolist()) == ((numbers(3, 5) * 2).tolist(), numbers(3, 5).tolist())
    with pytest.raises(ValueError, match="unaligned"):
        rushlight.from_pointer(x.data_ptr() + 1, (1,), **options)


def test_shared_memory_fuses_inside_fuse():
    x = numbers(4, device="cuda")
    alias = rushlight.from_pointer(x.data_ptr(), (2,), dtype=x.dtype, device="cuda", owner=x)
    y = numbers(4, device="cuda")
    address = y.data_ptr()
    with counting() as grown, rushlight.fuse():
        y.mul_(2).add_(1)
    with rushlight.fuse():
        x.mul_(2).add_(1)
    assert (grown["kernels_run"], y.data_ptr(), y.tolist()) == (1, address, [1, 3, 5, 7])
    assert alias.tolist() == [1, 3]


def test_a_thread_on_the_cpu_is_not_drawn_to_another_threads_gpu():
    x, host = numbers(8, device="cuda"), numbers(8)
    with ThreadPoolExecutor(1) as executor:
        busy = executor.submit(lambda: [x.flip(0).sum().item() for _ in range(100)])
        while not busy.done():
            assert host[[3, 1]].tolist() == [3, 1]
    assert set(busy.result()) == {28}


def test_resizing_stays_on_the_device():
    x = numbers(3, device="cuda").resize_(100)
    assert (x.device, x[:3].tolist(), x.untyped_storage().device) == (GPU, [0, 1, 2], GPU)


def test_memory_is_counted_and_given_back():
    cuda.empty_cache()
    before = cuda.memory_allocated()
    cuda.reset_peak_memory_stats()
    x = rushlight.ones(1 << 18, device="cuda")
    assert cuda.memory_allocated() == before + (1 << 20)
    del x
    assert (cuda.memory_allocated(), cuda.max_memory_allocated()) == (before, before + (1 << 20))
    reserved = cuda.memory_reserved()
    cuda.empty_cache()
    assert cuda.memory_reserved() <= reserved - (1 << 20)


@pytest.fixture
def three_megabytes(gpu):
    cuda.synchronize()
    cuda.empty_cache()
    pool().set_limit(cuda.memory_reserved() + (3 << 20) + 4096)
    yield
    pool().set_limit(0)


@pytest.mark.usefixtures("three_megabytes")
def test_running_out_frees_the_pool_and_retries():
    first = rushlight.ones(1 << 19, device="cuda")
    with cuda.stream(cuda.Stream()):
        total = first.sum()
        rushlight.evaluate(total)
    del first  # The other stream has yet to read it.
    second = rushlight.full(((1 << 19) + 256,), 2.0, device="cuda")
    rushlight.evaluate(second)
    assert (second[-1].item(), total.item()) == (2, 1 << 19)


@pytest.mark.usefixtures("three_megabytes")
def test_running_out_for_good_leaves_every_tensor_intact():
    x, spare = rushlight.ones(1 << 18, device="cuda"), rushlight.empty(3 << 17, device="cuda")
    rushlight.evaluate(x)
    x.add_(1)
    y = x * 3
    with pytest.raises(cuda.OutOfMemoryError, match="out of memory on cuda:0") as caught:
        rushlight.evaluate(y)
    assert isinstance(caught.value, RuntimeError)
    assert isinstance(caught.value, MemoryError)
    del spare, caught
    assert (x.cpu().unique().tolist(), y.cpu().unique().tolist()) == ([2], [6])


def test_autocast_has_its_own_lists_on_a_gpu():
    x, host = rushlight.ones(2, 2, device="cuda"), rushlight.ones(2, 2)
    with rushlight.autocast("cuda"):
        product = x @ x
        types = [product, product.softmax(0), host @ host, x.addcmul(product, product), x[:0] @ x]
        with pytest.raises(RuntimeError, match="binary_cross_entropy_with_logits"):
            nn.functional.binary_cross_entropy(x, x)
    half, single = rushlight.float16, rushlight.float32
    assert [each.dtype for each in types] == [half, single, single, single, half]


def test_conjugated_views_stay_on_their_device():
    z = rushlight.tensor([1 + 2j], device="cuda").conj()
    assert (z.cpu().tolist(), z.cuda() is z, (z[:0] * 2).device) == ([1 - 2j], True, GPU)
