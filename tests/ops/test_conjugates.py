"""Conjugated and negated views, wherever a tensor goes that is not an op. OpInfo covers the ops."""

import copy
import io
import pickle

import numpy as np
import pytest
import torch

import rushlight

VALUES = np.array([[1 + 2j, 3 - 4j], [5j, -6]], "complex64")
VIEWS = {
    "conjugated": (lambda z: z.conj(), VALUES.conj()),
    "negated": (lambda z: z.conj().imag, -VALUES.imag),
}


def through_file(x, format):
    stream = io.BytesIO()
    rushlight.save(x if format == "npy" else {"x": x}, stream, format=format)
    loaded = rushlight.load(io.BytesIO(stream.getvalue()))
    return loaded if format == "npy" else loaded["x"]


SCOPE = globals() | {"copy": copy, "torch": torch}
READERS = """
x.tolist(); x.numpy(); np.asarray(x); np.array(x); np.from_dlpack(x); torch.from_dlpack(x)
rushlight.from_dlpack(x); copy.copy(x); copy.deepcopy(x); pickle.loads(pickle.dumps(x)); x.data
through_file(x, "pt"); through_file(x, "npy"); through_file(x, "npz")
through_file(x, "safetensors")
rushlight.Tensor(x); x.new(x); rushlight.nn.Parameter(x); x.as_subclass(rushlight.Tensor); [*x]
rushlight.tensor([[*row] for row in x]); [[each.item() for each in row] for row in x]; x.cpu()
[[complex(each) for each in row] for row in x]; x.new_empty(0).set_(x); x.astype("complex128")
np.frombuffer(x.tobytes(), x.numpy().dtype).reshape(2, 2); np.add(x, 0); np.concatenate([x])
np.clip(a=x, a_min=None, a_max=None); np.roll(x, 0); np.copy(a=x); x.contiguous(); x.to(x.dtype)
x.to_device("cpu"); rushlight.array_api.asarray(x); rushlight.asarray(x, copy=True); x.type(x.dtype)
eval(repr(x), vars(rushlight)); x.clone().copy_(x); rushlight.broadcast_tensors(x[0], x)[1]
"""


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("reader", READERS.strip().replace("\n", "; ").split("; "))
def test_every_reader_sees_what_the_view_shows(reader, view):
    make, expected = VIEWS[view]
    found = eval(reader, SCOPE | {"x": make(rushlight.tensor(VALUES))})
    assert [np.asarray(row).tolist() for row in found] == expected.tolist()


WRITERS = """
x.__setitem__((0, 0), 7); x.data.fill_(7); copy.copy(x).fill_(7); x.to(x.dtype).fill_(7)
np.add(x * 0, 7, out=x); x.apply_(lambda old: 7); rushlight.atleast_3d(x, x)[1].fill_(7)
rushlight.nn.functional.dropout(x, 0.0).fill_(7); rushlight.as_tensor(x).fill_(7)
rushlight.full((2, 2), 7, out=x); x.resize_(2, 2).fill_(7); x.cpu().t_().fill_(7)
rushlight.nn.init.constant_(x, 7); next(iter(x)).fill_(7)
"""


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("writer", WRITERS.strip().replace("\n", "; ").split("; "))
def test_a_write_reaches_the_base(writer, view):
    z = rushlight.tensor(VALUES)
    eval(writer, SCOPE | {"x": VIEWS[view][0](z)})
    assert z[0, 0].item() == (7 if view == "conjugated" else 1 - 7j)


@pytest.mark.parametrize("size", [2, 70_000])
def test_a_write_is_conjugated_and_pickles_keep_the_link(size):
    z = rushlight.zeros(size, 2, dtype=rushlight.complex64)
    base, corner = pickle.loads(pickle.dumps([z, z.conj()[:1]]))
    z.conj()[0, 0] = corner[0, 0] = 1 + 2j
    assert z[0, 0].item() == base[0, 0].item() == 1 - 2j


def test_an_op_that_is_asked_to_work_in_place_writes_through():
    z = rushlight.tensor([1 + 2j, 1 - 2j])
    rushlight.nn.functional.relu(z.conj().imag, inplace=True)
    assert z.tolist() == [1, 1 - 2j]


def test_memory_is_never_handed_out_with_the_wrong_signs():
    z = rushlight.tensor(VALUES)
    assert z.conj().data_ptr() == z.data_ptr()
    assert z.conj().__dask_tokenize__() != z.__dask_tokenize__()
    assert not z.conj().numpy().flags.writeable
    with pytest.raises(BufferError, match="conjugated"):
        np.from_dlpack(z.conj(), copy=False)
