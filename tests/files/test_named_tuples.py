"""The results of ops, and a program's own named tuples, in PyTorch's format."""

import collections
import io
import pickle
import zipfile
from typing import NamedTuple

import pytest
import torch

import rushlight
from rushlight._cli import main
from rushlight._ops.return_types import RESULTS
from rushlight.serialization import Placeholder
from support import same

Pair = collections.namedtuple("Pair", "first second")


class Batch(NamedTuple):
    """It has annotations, a default and a docstring."""

    inputs: object
    step: int = 0


class Noisy(NamedTuple):
    word: str

    def __hash__(self):
        raise AssertionError("load ran a method")


class Derived(Pair):
    pass


def saved(thing, writer=rushlight):
    writer.save(thing, file := io.BytesIO())
    return io.BytesIO(file.getvalue())


def pickled(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", data)
    return io.BytesIO(file.getvalue())


CALLS = """
    max(x,0) min(x,0) cummax(x,0) cummin(x,0) sort(x) topk(x,1) kthvalue(x,1) median(x,0) mode(x)
    nanmedian(x,0) aminmax(x) frexp(x) geqrf(x) histogram(x,2) slogdet(x) svd(x) linalg.qr(x)
    linalg.cholesky_ex(x) linalg.eig(x) linalg.eigh(x) linalg.inv_ex(x) linalg.lstsq(x,x)
    linalg.lu(x) linalg.lu_factor(x) linalg.lu_factor_ex(x) linalg.solve_ex(x,x) linalg.svd(x)
"""


@pytest.mark.parametrize("call", CALLS.split())
def test_results_keep_their_fields_in_both_directions(call):
    ours, theirs = (
        eval(f"library.{call}", {"library": library, "x": library.tensor([[2.0, 1], [1, 3]])})
        for library in (rushlight, torch)
    )
    loaded = rushlight.load(saved(theirs, torch))
    assert type(loaded) is type(rushlight.load(saved(ours))) is type(ours)
    same(tuple(loaded), tuple(theirs), exact=True)
    read = torch.load(saved(ours), weights_only=False)
    assert read.__match_args__ == theirs.__match_args__
    same(tuple(ours), tuple(read), exact=True)


def test_each_name_is_pytorchs():
    for name, kind in RESULTS.items():
        assert getattr(torch.return_types, name).__match_args__ == kind._fields


def test_a_result_that_pytorch_lacks_is_a_plain_tuple():
    loaded = rushlight.load(saved(rushlight.array_api.unique_counts(rushlight.ones(2))))
    assert type(loaded) is tuple and loaded == (1, 2)


@pytest.mark.parametrize(
    ("writer", "reader"), [(torch, rushlight), (rushlight, torch), (rushlight, rushlight)]
)
def test_a_programs_own(writer, reader):
    batch = Batch(Pair(writer.ones(2), "b"))
    first, second = reader.load(saved([batch, batch], writer), weights_only=False)
    assert first is second and (type(first), type(first.inputs)) == (Batch, Pair)
    assert (first.inputs.first.tolist(), first.inputs.second, first.step) == ([1, 1], "b", 0)


@pytest.mark.parametrize("thing", [Noisy("a"), Derived(1, 2)])
def test_a_class_with_more_than_fields_is_rebuilt_only_on_request(thing):
    loaded = rushlight.load(saved(thing))
    assert (type(loaded), loaded.arguments) == (Placeholder, tuple(thing))
    loaded = rushlight.load(saved(thing), weights_only=False)
    assert (type(loaded), loaded) == (type(thing), thing)


def test_a_class_that_has_changed_gives_a_placeholder():
    data = pickle.dumps(Pair(1, 2), 2).replace(b"K\2" + pickle.TUPLE2, pickle.TUPLE1)
    assert rushlight.load(pickled(data)).arguments == (1,)


def test_what_is_made_from_its_members_may_be_among_them():
    x = rushlight.ones(1)
    x.friends = []
    for thing in ((x.friends,), Pair(x.friends, 1), x):
        x.friends[:] = [thing]
        loaded = rushlight.load(saved(thing))
        assert (loaded.friends if thing is x else loaded[0])[0] is loaded


def test_convert_names_the_fields_and_quantizes_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rushlight.save({"best": rushlight.rand(3, 2, 32).max(0)}, "a.pt")
    main(["convert", "a.pt", "b.pt", "--quantize", "q8_0"])
    assert rushlight.load("b.pt")["best"].values.scheme == "q8_0"
    main(["convert", "a.pt", "b.npz"])
    assert list(rushlight.load("b.npz")) == ["best.values", "best.indices"]
