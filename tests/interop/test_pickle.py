"""Pickling and copying: buffers out of band, small views, quantized tensors, other processes."""

import copy
import io
import multiprocessing
import operator
import pickle
from pathlib import Path

import numpy as np
import pytest

import rushlight
from support import counting

LARGE = 70_000
GOLDEN = Path(__file__).with_name("golden.pickle")


def out_of_band(thing):
    buffers = []
    return pickle.dumps(thing, 5, buffer_callback=buffers.append), buffers


def through_buffers(thing):
    stream, buffers = out_of_band(thing)
    return pickle.loads(stream, buffers=[bytearray(each) for each in buffers])


DUPLICATORS = {
    "protocol 2": lambda thing: pickle.loads(pickle.dumps(thing, 2)),
    "protocol 5": lambda thing: pickle.loads(pickle.dumps(thing, 5)),
    "out of band": through_buffers,
    "deepcopy": copy.deepcopy,
}
duplicators = pytest.mark.parametrize("duplicate", DUPLICATORS.values(), ids=DUPLICATORS)


def kernels_in_a_chain(x):
    rushlight.evaluate(x)
    with counting() as grown:
        rushlight.evaluate((x * 2 + 1).abs())
    return grown["kernels_run"]


def test_out_of_band_buffers_are_the_tensors_own_memory():
    x = rushlight.arange(LARGE).view(-1, 7).T
    stream, buffers = out_of_band(x)
    twin = pickle.loads(stream, buffers=buffers)
    assert (len(buffers), len(stream) < 300) == (1, True)
    assert (twin.data_ptr(), twin.stride()) == (x.data_ptr(), x.stride())


def test_a_callers_buffer_is_shared_until_the_caller_lets_go():
    stream, (buffer,) = out_of_band(rushlight.zeros(LARGE, dtype=rushlight.uint8))
    kept = bytearray(buffer)
    x = pickle.loads(stream, buffers=[kept])
    earlier = x + 1
    kept[0] = 5
    x.mul_(2)
    assert (earlier[0].item(), kept[0]) == (1, 10)
    del kept
    assert kernels_in_a_chain(x) == 1


def test_a_read_only_buffer_is_copied():
    stream, (buffer,) = out_of_band(rushlight.zeros(4))
    frozen = bytes(buffer)
    assert pickle.loads(stream, buffers=[frozen]).add_(1).tolist() == [1] * 4
    assert not any(frozen)


@duplicators
def test_both_tensors_are_private_afterwards(duplicate):
    x = rushlight.arange(LARGE)
    twin = duplicate(x)
    assert kernels_in_a_chain(x) == kernels_in_a_chain(twin) == 1
    x.zero_()
    assert twin.resize_(2 * LARGE)[LARGE - 1] == LARGE - 1


@pytest.mark.parametrize("protocol", [4, 5])
def test_a_small_view_leaves_the_rest_of_a_large_storage(protocol):
    x = rushlight.arange(LARGE * 4.0).view(-1, 1000)
    for view in (x[3, :9], x[5, 9:2:-1], x[:, 7], x[7, 7], x[:0], x[2, :9].expand(10**4, 9)):
        stream = pickle.dumps(view, protocol)
        assert len(stream) < 2000
        assert pickle.loads(stream).equal(view)


@duplicators
@pytest.mark.parametrize("size", [10, LARGE])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "views",
    [
        lambda x: [x, x[:1]],
        lambda x: [x, x[: len(x) - 1]],
        lambda x: [x[:3], x[2:5], x[-1], x[:, 0]],
        lambda x: [x[:2], x[2:4], x[:, 1], x],
        lambda x: [x[:, 0], x[:, 1], x[3:1:-1], x[0].expand(3, 8)],
    ],
)
def test_views_alias_whatever_their_size(duplicate, size, order, views):
    originals = views(rushlight.arange(size * 8.0).view(size, 8))[::order]
    twins = duplicate(originals)
    for number, pair in enumerate(zip(originals, twins, strict=True)):
        assert all(map(rushlight.equal, twins, originals))
        for each in pair:
            each.fill_(-number)
    assert all(map(rushlight.equal, twins, originals))


def test_views_with_no_element_in_common_keep_only_their_own():
    x = rushlight.zeros(LARGE // 100, 100)
    twins = pickle.loads(pickle.dumps([x[:, 0], x[:, 1], x[0, 2:]]))
    assert all(each.untyped_storage().nbytes() == each.nbytes for each in twins)


def test_a_few_quantized_rows_rejoin_the_whole():
    q = quantized("q8_0", 20_000)
    rows, whole = pickle.loads(pickle.dumps([q[5:7], q]))
    whole[5] = 0
    assert not rows[0].dequantize().any() and rows[1].dequantize().equal(q[6].dequantize())


def test_a_small_dense_view_goes_out_of_band_without_a_copy():
    view = rushlight.arange(LARGE)[10:20]
    (buffer,) = out_of_band(view)[1]
    assert np.frombuffer(buffer, np.int64).__array_interface__["data"][0] == view.data_ptr()
    assert buffer.raw().nbytes == 80


def test_copies_keep_even_a_small_views_aliasing():
    x = rushlight.zeros(LARGE)
    x.itself = x
    whole, part = copy.deepcopy([x, x[:2]])
    part.fill_(1)
    copy.copy(x[:1]).fill_(5)
    assert (whole[:3].tolist(), x[:3].tolist()) == ([1, 1, 0], [5, 0, 0])
    assert whole.itself is whole


def quantized(scheme, rows=4):
    x = (rushlight.arange(rows * 64) % 23 - 11).view(rows, 64) / 8
    if scheme == "qint8":
        return rushlight.quantize_per_tensor(x, 0.1, 3, rushlight.qint8)
    if scheme == "quint8":
        scales, points = rushlight.arange(1, 65).double() / 100, rushlight.arange(64)
        return rushlight.quantize_per_channel(x, scales, points, 1, rushlight.quint8)
    return rushlight.quantize(x, scheme)


SCHEMES = ["int8", "q8_0", "q4_0", "qint8", "quint8"]


@duplicators
@pytest.mark.parametrize("scheme", SCHEMES)
def test_quantized_tensors_keep_their_scheme_and_views(duplicate, scheme):
    q = quantized(scheme)
    originals, values = [q, q.T, q[1:, 40:3:-2], q[:0]], q.dequantize()
    twins = duplicate(originals)
    for twin, original in zip(twins, originals, strict=True):
        assert (twin.scheme, twin.dtype, twin.stride()) == (scheme, q.dtype, original.stride())
        assert twin.dequantize().equal(original.dequantize())
    if scheme == "quint8":
        assert twins[0].q_per_channel_scales().equal(q.q_per_channel_scales())
    twins[0][0] = 0
    assert not twins[1][:, 0].dequantize().any()
    assert q.dequantize().equal(values)


@pytest.mark.parametrize("scheme", SCHEMES[:3])
def test_a_few_quantized_rows_travel_alone(scheme):
    view = quantized(scheme, 20_000)[1001:1003, 5:]
    stream = pickle.dumps(view)
    twin = pickle.loads(stream)
    assert (twin.scheme, len(stream) < 1000) == (scheme, True)
    assert twin.dequantize().equal(view.dequantize())


def test_a_quantized_storage_is_refused_but_set_takes_the_tensor():
    q = quantized("q8_0")
    for method in (q.untyped_storage, q.storage):
        with pytest.raises(RuntimeError, match="dequantize"):
            method()
    assert rushlight.empty(0).set_(q).scheme == "q8_0"


def test_other_libraries_get_a_quantized_tensors_values():
    q = quantized("q4_0")
    for array in (np.asarray(q), np.from_dlpack(q), np.add(q, 0)):
        assert array.tolist() == q.dequantize().tolist()
    with pytest.raises(BufferError, match="quantized"):
        np.from_dlpack(q, copy=False)


def golden_tensors():
    x = rushlight.arange(6, dtype=rushlight.int16)
    return [x, x[::-2], rushlight.arange(LARGE)[5:8], x.bfloat16(), *map(quantized, SCHEMES)]


def test_pickles_from_the_first_release_still_load():
    stored = pickle.loads(GOLDEN.read_bytes())
    for found, expected in zip(stored, golden_tensors(), strict=True):
        assert (found.dtype, found.scheme) == (expected.dtype, expected.scheme)
        assert found.tolist() == expected.tolist()
    assert stored[0].zero_().sum() == stored[1].sum() == 0


def test_pickles_name_nothing_that_could_move():
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(golden_tensors(), 5))).load()
    assert names == {"rushlight.Tensor", "rushlight._rebuild_storage", "rushlight._rebuild_tensor"}


@pytest.mark.filterwarnings("ignore:os.fork", "ignore:This process")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_tensors_go_to_other_processes_and_back(method):
    x = rushlight.arange(LARGE) * 2
    with multiprocessing.get_context(method).Pool(1) as pool:
        found = pool.map_async(operator.neg, [x, x[:3]]).get(120)
    assert found[0].equal(-x)
    assert found[1].tolist() == [0, -2, -4]
