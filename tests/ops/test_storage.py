"""Storages, rebinding, pickling and copying."""

import copy
import pickle

import numpy as np
import pytest
import torch

import rushlight
from support import both, same

pytestmark = pytest.mark.filterwarnings("ignore:TypedStorage is deprecated")
SIZES = [6, 70_002]


class Labelled(rushlight.Tensor):
    __slots__ = ("unit",)


@pytest.mark.parametrize("size", SIZES)
def test_a_storage_follows_writes_but_earlier_results_do_not(size):
    x = rushlight.arange(size)
    storage, earlier = x[2:].storage(), x + 1
    x.mul_(2)
    storage[-1] = -5
    assert (len(storage), storage[1], storage.dtype) == (size, 2, rushlight.int64)
    assert (x[-1].item(), earlier[-1].item()) == (-5, size)
    storage.fill_(3)
    assert x.sum().item() == 3 * size
    with pytest.raises(IndexError):
        storage[size]


def test_storages_print_as_torchs_do():
    for kind in ("storage", "untyped_storage"):
        ours, theirs = (getattr(t.arange(2.0), kind)() for t in (rushlight, torch))
        assert (repr(ours), list(ours)) == (repr(theirs), list(theirs))


def test_views_have_one_untyped_storage():
    x = rushlight.zeros(4)
    assert x.untyped_storage() is x[1:].untyped_storage() is x.storage().untyped()
    assert x.untyped_storage() is not x.clone().untyped_storage()


@pytest.mark.parametrize("size", SIZES)
def test_views_keep_working_after_growth(size):
    x = rushlight.arange(size) * 2
    tail, earlier = x[3:], x + 1
    x.resize_(3, size)
    x[1:] = 0
    tail.add_(1)
    assert x[0, :5].tolist() == [0, 2, 4, 7, 9]
    assert x.storage().size() == 3 * size
    same(earlier, torch.arange(size) * 2 + 1)


def test_resizing_follows_torch():
    both(lambda t: t.arange(12)[2:].resize_(2, 3))
    both(lambda t: t.arange(6).resize_(2).resize_(3, 2))
    both(lambda t: t.arange(6).view(2, 3).T.resize_(3, 2))
    both(lambda t: t.arange(6).view(2, 3).T.resize_(2, 3))
    both(lambda t: t.resize_as_(t.arange(6), t.zeros(2, 2)))
    both(lambda t: t.arange(24).resize_(1, 2, 3, 4, memory_format=t.channels_last))


def test_shared_memory_does_not_grow_until_its_array_is_gone():
    x = rushlight.arange(4)
    array = x.numpy()
    with pytest.raises(RuntimeError, match="shares its memory"):
        x.resize_(8)
    assert x.shape == (4,)
    del array
    assert x.resize_(8)[:4].tolist() == [0, 1, 2, 3]


def test_a_storage_does_not_shrink_under_its_tensors():
    with pytest.raises(RuntimeError, match="from 4 elements to 1"):
        rushlight.zeros(4).storage().resize_(1)


def test_set_follows_torch():
    both(lambda t: t.ones(2).set_())
    both(lambda t: t.ones(2).set_(t.arange(6.0).view(2, 3).T))
    both(lambda t: t.ones(2).set_(t.arange(6.0)[3:].storage()))
    both(lambda t: t.ones(2).set_(t.arange(9.0).storage(), 1, (2, 3)))
    both(lambda t: t.ones(2).set_(t.arange(9.0)[2:], 1, (2, 2), (1, 2)))
    both(lambda t: t.ones(2).int().set_(t.arange(3.0).untyped_storage()))
    both(lambda t: t.ones(2).set_(t.ones(2).storage(), 1, (3,)).storage().size())


def test_set_aliases():
    source, x = rushlight.zeros(2, 2), rushlight.Tensor()
    assert not x.is_set_to(source)
    x.set_(source).fill_(1)
    assert x.is_set_to(source)
    assert not x.T.is_set_to(source)
    assert source.sum().item() == 4


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((-1, (2,)), "before the start"),
        ((0, (2,), (-1,)), "before the start"),
        ((0, (2, 2), (1,)), "differ in length"),
        ((0, (4,), (1 << 62,)), "64 bits"),
    ],
)
def test_a_failed_set_changes_nothing(arguments, words):
    x = rushlight.ones(3)
    with pytest.raises(RuntimeError, match=words):
        x.set_(rushlight.zeros(4).storage(), *arguments)
    assert x.tolist() == [1, 1, 1]


def test_an_address_stays_valid_through_whole_writes():
    x = rushlight.zeros(70_001)
    address = x.data_ptr()
    x.add_(1).mul_(3)
    assert x.data_ptr() == address
    assert rushlight.from_pointer(address, (2,), dtype=x.dtype, owner=x).tolist() == [3, 3]


def test_data_is_a_view_that_can_be_replaced():
    x, other = rushlight.zeros(2), rushlight.arange(3)
    x.data.add_(1)
    x.data += 1
    assert x.tolist() == [2, 2]
    x.data = other
    assert x.is_set_to(other)


def round_trip(thing):
    return pickle.loads(pickle.dumps(thing))


@pytest.mark.parametrize("duplicate", [round_trip, copy.deepcopy])
@pytest.mark.parametrize("size", SIZES)
def test_duplicates_alias_each_other_but_not_the_original(duplicate, size):
    x = rushlight.arange(size).float()
    whole, backwards, bits, storage = duplicate([x, x[::-2], x.view(rushlight.int32), x.storage()])
    x.zero_()
    same(whole, torch.arange(size).float())
    whole[-1] = 2
    assert (backwards[0].item(), bits[-1].item(), storage[-1]) == (2, 0x40000000, 2)
    assert not x.any()


@pytest.mark.parametrize("duplicate", [round_trip, copy.deepcopy, copy.copy])
def test_duplicates_keep_the_class_and_its_attributes(duplicate):
    x = rushlight.ones(2).as_subclass(Labelled)
    x.unit, x.notes = "m", ["first"]
    twin = duplicate(x)
    assert (type(twin), twin.unit, twin.notes, twin.tolist()) == (Labelled, "m", ["first"], [1, 1])
    assert twin.is_set_to(x) == (twin.notes is x.notes) == (duplicate is copy.copy)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("name", ["bool", "uint64", "bfloat16", "complex128"])
def test_every_protocol_and_kind_of_tensor(protocol, name):
    x = rushlight.arange(6).to(getattr(rushlight, name))
    for original in (x.view(2, 3).T, x[1], x[:0], x[:1].expand(3), x.new_empty(0, 2)):
        twin = pickle.loads(pickle.dumps(original, protocol))
        assert (twin.dtype, twin.stride()) == (original.dtype, original.stride())
        assert twin.tolist() == original.tolist()


def test_a_borrowed_tensor_unpickles_as_a_private_one():
    twin = round_trip(rushlight.from_numpy(np.arange(6)[::-2]))
    assert twin.tolist() == [5, 3, 1]
    assert twin.resize_(20).numel() == 20


def test_constants_survive_copying():
    constants = [rushlight.strided, rushlight.channels_last, rushlight.FloatTensor]
    assert round_trip(constants) == copy.deepcopy(constants) == constants


def test_the_first_pickle_format_still_loads():
    stored = (
        b"crushlight\n_rebuild_tensor\n(I1\ncrushlight\nTensor\ncrushlight\n_rebuild_storage\n"
        b"(C\x06\x01\x00\x02\x00\x03\x00tRVint16\n(I2\nt(I-1\ntI2\ntR."
    )
    assert repr(pickle.loads(stored)) == "tensor([3, 2], dtype=torch.int16)"
    with pytest.raises(RuntimeError, match="format 9"):
        pickle.loads(stored.replace(b"(I1\n", b"(I9\n"))
    with pytest.raises(RuntimeError, match="reaches past"):
        pickle.loads(stored.replace(b"tI2\n", b"tI3\n"))
    written = pickle.dumps(rushlight.zeros(1), 0)
    assert b"crushlight\n_rebuild_tensor\n" in written
    assert b"rushlight._" not in written


def test_storages_check_their_arguments():
    assert rushlight.TypedStorage(2, dtype=float).size() == 2
    with pytest.raises(TypeError, match="expected a storage"):
        rushlight.ones(2).storage().copy_(rushlight.ones(2))
