"""Datasets, samplers and collation, beside PyTorch's."""

import collections
import inspect
import pickle

import numpy as np
import pytest
import torch

import rushlight
from rushlight.utils import data
from support import same

Point = collections.namedtuple("Point", "x y")


class Labelled(list):
    pass


def agree(ours, theirs):
    """Assert the same classes and values, through containers."""
    if isinstance(theirs, torch.Tensor):
        same(ours, theirs, exact=True)
        assert ours.stride() == theirs.stride()
        return
    assert type(ours) is type(theirs)
    if isinstance(theirs, collections.abc.Mapping):
        agree(list(ours.items()), list(theirs.items()))
    elif isinstance(theirs, list | tuple | collections.deque):
        for mine, reference in zip(ours, theirs, strict=True):
            agree(mine, reference)
    else:
        assert np.array_equal(ours, theirs)


def evaluated(expression, lib):
    class Stream(lib.utils.data.IterableDataset):
        def __iter__(self):
            return iter(range(5))

        def __len__(self):
            return 5

    def listed(things):
        return [each for each in things]  # noqa: C416 (`list` would ask for the length)

    names = vars(lib.utils.data) | vars(collections) | globals()
    return eval(expression, names | {"lib": lib, "R": range(10), "S": Stream(), "listed": listed})


ANSWERS = """
TensorDataset(lib.eye(3), lib.arange(3))[1]
TensorDataset(lib.eye(3))[1:], len(TensorDataset(lib.eye(3)))
StackDataset(R, R)[2], StackDataset(a=R, b=Subset(R, R)).__getitems__([1, 2])
[ConcatDataset(iter([R, [], "ab"]))[n] for n in range(-12, 12)], ConcatDataset.cumsum([R, R])
len(TensorDataset(lib.eye(3)) + R), listed(S + S), len(S + S), listed(ConcatDataset([R]))
Subset(lib.arange(9), [4, 5, 6])[[0, 2]], Subset(lib.arange(9), [4, 5, 6])[:2]
Subset(Subset(R, [4, 5, 6]), [2, 0]).__getitems__([0, 1])
[[len(part) for part in random_split(R, each)] for each in ([3, 7], [.25] * 4, [.1] * 10)]
sorted(n for part in random_split(R, np.array([4, 6]), None) for n in part.indices)
list(SequentialSampler(R)), sorted(RandomSampler(R)), len(RandomSampler(R, True, 33))
sorted(list(RandomSampler(R, num_samples=25))[10:20]), len(list(RandomSampler(R, True, 5000)))
sorted(SubsetRandomSampler([9, 4])), sorted(WeightedRandomSampler([1, 0, 3], 2, False))
[(list(s), len(s)) for s in (BatchSampler(R, n, d) for n in (1, 4, 10, 11) for d in (True, False))]
[list(DistributedSampler(range(n), 4, r, False)) for n in (0, 1, 8, 9) for r in range(4)]
[list(DistributedSampler(range(n), 4, 1, False, drop_last=True)) for n in (0, 1, 8, 9, 12)]
sorted(n for rank in range(2) for n in DistributedSampler(R, 2, rank, seed=3))
[sorted(vars(each)) for each in (RandomSampler(R), DistributedSampler(R, 3, 1), StackDataset(R))]
[default_collate(each) for each in ([1, 2], [1.5, 2], [1, 2.5], [True, False], ["a"], (b"a",))]
[default_collate([kind(1)] * 2) for kind in (np.float32, np.float64, np.uint8, np.bool_, np.str_)]
default_collate([np.int32(1), np.float32(2)]), default_collate(np.ones((2, 3)))
default_collate([np.ones(2, "f"), np.ones(2, "d")]), default_collate([np.ones(2, "f"), [1, 2]])
[default_collate([np.ones(shape, order="F")] * 2) for shape in ((), (0,), (2, 3), (90, 90))]
default_collate([lib.ones(3, 4, 5).permute(2, 0, 1)] * 2)
default_collate([{"a": (1, "x"), "b": Point(np.ones(2), [lib.ones(())])}] * 3)
[default_collate([x, x]) for x in (Labelled([1]), range(2), deque([1]), lib.Size([1]))]
[default_collate([x, x]) for x in (OrderedDict(a=1), defaultdict(int, a=1), UserDict(a=1))]
default_collate([type(vars(int))({1: 2})]), default_collate([bytearray(1)])
[default_convert(x) for x in (1, "a", b"a", None, (1,), range(2), np.float32(1), np.array(["a"]))]
default_convert({"a": Point(np.ones(2), Labelled([np.arange(2)])), "b": deque([np.str_("a")])})
_utils.collate.collate([(1, 2.0)], collate_fn_map={(int, float): lambda b, collate_fn_map: sum(b)})
listed(DataLoader(R, 4)), listed(DataLoader(R, 4, drop_last=True)), listed(DataLoader(R, None))
listed(DataLoader(S, 2)), listed(DataLoader(S, 2, drop_last=True)), listed(DataLoader(S, None))
listed(DataLoader(R, batch_sampler=[[1, 2], (3,)])), listed(DataLoader(R, 2, collate_fn=sum))
listed(DataLoader({"a": 1, "b": 2}, 2, sampler="ba")), listed(DataLoader([]))
[len(DataLoader(d, n, drop_last=n == 3)) for d in (R, S) for n in (None, 2, 3)]
[sorted(vars(DataLoader(d, n))) for d in (R, S) for n in (None, 2)]
[vars(DataLoader(R, batch_sampler=[[1]]))[n] for n in ("batch_size", "prefetch_factor", "timeout")]
"""

ERRORS = """
Dataset()[0]
IterableDataset()
iter(Sampler())
TensorDataset(lib.ones(1), lib.ones(2))
StackDataset()
StackDataset(R, a=R)
StackDataset(R, [1])
ConcatDataset([])
ConcatDataset([S])
ConcatDataset([R])[-11]
ConcatDataset([R])[10]
listed(ChainDataset([R]))
random_split(R, [3, 3])
random_split(R, [1.5, -0.5])
random_split(R, [5.0, 5.0])
RandomSampler(R, 1)
RandomSampler(R, num_samples=2.0)
WeightedRandomSampler([1], 0)
WeightedRandomSampler([[1]], 1)
list(WeightedRandomSampler([1, 1], 3, False))
DistributedSampler(R)
DistributedSampler(R, 2, 2)
default_collate([])
default_collate([None])
default_collate([{1}])
default_collate([[1], [1, 2]])
default_collate([{"a": 1}, {"b": 1}])
default_collate([np.array(["a"])])
default_collate([np.ones(2), np.ones(3)])
default_collate([lib.ones(2), lib.ones(3)])
DataLoader(R, 0)
DataLoader(R, True)
DataLoader(R, drop_last=1)
DataLoader([], shuffle=True)
DataLoader(R, num_workers=-1)
DataLoader(R, timeout=-1)
iter(DataLoader(R, timeout=1))
DataLoader(R, prefetch_factor=2)
DataLoader(R, prefetch_factor=-1, num_workers=1)
DataLoader(R, persistent_workers=True)
DataLoader(R, multiprocessing_context="spawn")
DataLoader(R, multiprocessing_context="x", num_workers=1)
DataLoader(R, multiprocessing_context=3, num_workers=1)
DataLoader(S, shuffle=True)
DataLoader(S, sampler=[1])
DataLoader(S, batch_sampler=[[1]])
DataLoader(R, sampler=[1], shuffle=True)
DataLoader(R, 2, batch_sampler=[[1]])
DataLoader(R, None, drop_last=True)
setattr(DataLoader(R), "batch_size", 2)
setattr(DataLoader(R), "sampler", R)
setattr(DataLoader(R), "dataset", R)
pickle.dumps(iter(DataLoader(R)))
listed(DataLoader(TensorDataset(lib.ones(2)), sampler=[2]))
"""


@pytest.mark.parametrize("expression", ANSWERS.strip().splitlines())
def test_answers_are_pytorchs(expression):
    agree(evaluated(expression, rushlight), evaluated(expression, torch))


@pytest.mark.parametrize("expression", ERRORS.strip().splitlines())
def test_errors_are_pytorchs(expression):
    with pytest.raises(Exception) as theirs:
        evaluated(expression, torch)
    with pytest.raises(theirs.type):
        evaluated(expression, rushlight)


def test_signatures_are_pytorchs():
    def described(thing):
        parameters = inspect.signature(thing).parameters.values()
        return [(p.name, p.kind, "Generator" in repr(p.default) or p.default) for p in parameters]

    names = [name for name in data.__all__ if "Pipe" not in name]
    assert len(names) == 20
    for name in names:
        assert described(getattr(data, name)) == described(getattr(torch.utils.data, name)), name


def test_shuffling_follows_the_generator_and_differs_between_passes():
    def passes(**options):
        loader = data.DataLoader(range(50), 50, shuffle=True, **options)
        return [next(iter(loader)).tolist() for _ in range(2)]

    first = passes()
    rushlight.manual_seed(0)
    assert passes() == first and first[0] != first[1]
    state = rushlight.get_rng_state()
    own, again = (passes(generator=rushlight.Generator().manual_seed(1)) for _ in range(2))
    assert own == again != first and rushlight.get_rng_state().equal(state)


def test_an_endless_sampler_starts_at_once():
    for replacement in (True, False):
        assert next(iter(data.RandomSampler("a", replacement, 10**100))) == 0


def test_a_dataset_that_is_its_own_iterator_is_started_once():
    class Countdown(data.IterableDataset):
        def __iter__(self):
            self.left = [1, 2, 3]
            return self

        def __next__(self):
            if not self.left:
                raise StopIteration
            return self.left.pop()

    assert [batch.tolist() for batch in data.DataLoader(Countdown(), 2)] == [[3, 2], [1]]


def rows():
    return data.TensorDataset(
        rushlight.arange(60.0).view(3, 2, 10).permute(2, 0, 1), rushlight.arange(10)
    )


@pytest.mark.parametrize(
    "indices",
    [[7, 1, 1, 4], [-1, 2], range(9, 0, -2), np.array([3, 8]), rushlight.tensor([5, 0, 2])],
)
@pytest.mark.usefixtures("either_path")
def test_one_gather_gives_what_collating_would(indices):
    dataset = data.Subset(data.Subset(rows(), range(9, -1, -1)), indices)
    loaders = (
        data.DataLoader(dataset, 3, collate_fn=f) for f in (None, lambda b: data.default_collate(b))
    )
    for quick, slow in zip(*loaders, strict=True):
        assert type(quick) is list
        assert [(x.tolist(), x.stride()) for x in quick] == [(x.tolist(), x.stride()) for x in slow]


def test_a_gather_takes_no_samples(monkeypatch):
    monkeypatch.setattr(data.TensorDataset, "__getitem__", None)
    part = data.random_split(rows(), [0.8, 0.2])[0]
    assert sorted(next(iter(data.DataLoader(part, 8)))[1].tolist()) == sorted(part.indices)


def test_every_override_is_heard(monkeypatch):
    class Item(data.TensorDataset):
        def __getitem__(self, index):
            return -1

    class Items(data.TensorDataset):
        def __getitems__(self, indices):
            return [-1] * len(indices)

    class Part(data.Subset):
        __getitem__ = Item.__getitem__

    class Stack(data.StackDataset):
        __getitem__ = Item.__getitem__

    x = rushlight.ones(2)
    for dataset in (
        Item(x),
        Items(x),
        data.Subset(Item(x), [0, 1]),
        Part(rows(), [0, 1]),
        Stack(x),
    ):
        assert next(iter(data.DataLoader(dataset, 2))).tolist() == [-1, -1]
    table = data._utils.collate.default_collate_fn_map
    monkeypatch.setitem(table, rushlight.Tensor, lambda batch, collate_fn_map: len(batch))
    assert next(iter(data.DataLoader(rows(), 3))) == [3, 3]
    assert data.default_collate([np.ones(2)]) == 1


def test_pickles_name_only_public_modules():
    stream = pickle.dumps(data.DataLoader(data.Subset(rows(), [1]), shuffle=True))
    assert b"rushlight._" not in stream
    assert next(iter(pickle.loads(stream)))[1].tolist() == [1]


def test_a_stream_that_outruns_its_length_warns():
    class Long(data.IterableDataset):
        def __iter__(self):
            return iter(range(3))

        def __len__(self):
            return 2

    loader = data.DataLoader(Long())
    with pytest.warns(UserWarning, match="length is 2"):
        assert (len(loader), len(list(loader))) == (2, 3)


def test_pinning_needs_a_gpu():
    if not rushlight.cuda.is_available():
        with pytest.warns(UserWarning, match="no GPU"):
            assert not next(iter(data.DataLoader([1], pin_memory=True))).is_pinned()


@pytest.mark.usefixtures("gpu")
def test_pinning_reaches_every_tensor():
    samples = [{"x": Point(np.ones(2), 1), "name": "a"}] * 2
    batch = next(iter(data.DataLoader(samples, 2, pin_memory=True)))
    assert [each.is_pinned() for each in batch["x"]] == [True, True]
    assert batch["name"] == ["a", "a"] and batch["x"].y.tolist() == [1, 1]
