"""In-place ops on quantized tensors."""

import math

import pytest

import rushlight
from quantized.samples import READ_ONLY, WRITABLE, sample

ROWS = rushlight.tensor([5, 1, 5])
WRITES = {
    "whole": (lambda x: x.mul_(0.5), [...]),
    "rows": (lambda x: x[2:4].add_(0.25), [slice(2, 4)]),
    "part of a block": (lambda x: x[1, 35:40].fill_(1.0), [(1, slice(32, 64))]),
    "columns": (lambda x: x.T[30:34].neg_(), [(slice(None), slice(64))]),
    "overlap": (lambda x: x[1:].copy_(x[:-1] / 2), [slice(1, None)]),
    "mask": (lambda x: x[3].masked_fill_(x[3] > 0, 0.0), [3]),
    "index": (lambda x: x.__setitem__((ROWS, 70), 0.5), [(1, slice(64, 96)), (5, slice(64, 96))]),
    "index_add": (lambda x: x.index_add_(0, ROWS.to(x.device), x.new_full((3, 96), 0.1)), [1, 5]),
    "out": (lambda x: rushlight.sin(x[0], out=x[4]), [4]),
}


def encoded_again(q, values):
    if q.scheme in ("qint8", "quint8"):
        parameters = q.q_per_channel_scales(), q.q_per_channel_zero_points()
        return rushlight.quantize_per_channel(values, *parameters, 0, q.dtype)
    return rushlight.quantize(values, q.scheme)


@pytest.mark.parametrize("scheme", WRITABLE)
@pytest.mark.parametrize("name", WRITES)
def test_only_the_touched_blocks_are_encoded_again(scheme, name):
    write, touched = WRITES[name]
    q, _ = sample(scheme, 6, 96)
    alias, twin, earlier = q.T, q.clone(), q * 1
    expected, floats = q.dequantize(), q.dequantize()
    write(floats)
    again = encoded_again(q, floats)
    for place in touched:
        place = place[0] if scheme == "int8" and isinstance(place, tuple) else place
        expected[place] = again[place]
    write(q)
    assert q.is_quantized and q.equal(expected) and alias.equal(expected.T)
    assert earlier.equal(twin) and not twin.equal(q)


@pytest.mark.parametrize("scheme", WRITABLE)
def test_a_small_write_to_a_large_tensor_is_cheap(scheme):
    q, _ = sample(scheme, 512, 1024)
    before = rushlight.stats()["bytes_allocated"]
    q[300, 7] = 0.0
    q[rushlight.tensor([9]), 5] = 0.0
    assert rushlight.stats()["bytes_allocated"] - before < q.nbytes / 4
    assert q[300, 7] == 0 == q[9, 5]


@pytest.mark.parametrize("scheme", ["int8", "q8_0", "q4_0"])
def test_a_failed_write_changes_nothing(scheme):
    q, _ = sample(scheme, 2, 64)
    before = q.dequantize()
    with pytest.raises(ValueError, match=r"div_: .* cannot hold NaN or infinity"):
        q.div_(rushlight.tensor([[2.0], [0.0]]))
    with pytest.raises(ValueError, match="NaN"):
        q[:, 3] = math.nan
    with pytest.raises(RuntimeError, match="cannot grow"):
        q.resize_(9, 64)
    assert q.equal(before)


@pytest.mark.parametrize("scheme", READ_ONLY)
def test_some_schemes_are_only_read(scheme):
    q, _ = sample(scheme, 2, 256)
    for write in (q.zero_, q[0].neg_, lambda: q.__setitem__(ROWS[1:2], 1.0)):
        with pytest.raises(RuntimeError, match=f"a {scheme} tensor can only be read"):
            write()


@pytest.mark.parametrize("scheme", WRITABLE)
def test_a_clone_of_a_part_is_small_and_apart(scheme):
    q, _ = sample(scheme, 6, 96)
    part = q.view(-1)[100:200]
    twin, before = part.clone(), part.dequantize()
    part.zero_()
    assert twin.scheme == scheme and twin.equal(before)
