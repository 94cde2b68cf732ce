"""What `explain` shows in IPython."""

import copy
import itertools
import json
import pickle
from xml.etree import ElementTree

import pytest
from IPython.core.formatters import DisplayFormatter

import rushlight
from support import counting

SVG = "{http://www.w3.org/2000/svg}"


def repeated(x):
    for _ in range(40):
        x = x * x.mean(0).tanh() + x
    return x


def skipping_a_kernel(x):
    first = x.exp().mean(0)
    second = (x * first).tanh().sum(1, keepdim=True).sin()
    return x * (x * second).tanh().sum(0).cos() + first


PROGRAMS = {
    "chain": lambda x: (x * 2).exp(),
    "no input": lambda x: rushlight.arange(100_000) * 2,
    "standardize": lambda x: (x - x.mean(0)) / x.std(0),
    "epilogue": lambda x: (x @ x.T + 1).relu(),
    "product then rows": lambda x: (x @ x.T).softmax(1),
    "pieces": lambda x: rushlight.cat([x.exp(), x[:, :5] * 2, x[:, :9]], 1) + 1,
    "gather": lambda x: x.sin()[rushlight.arange(500)].sum(1),
    "complex": lambda x: rushlight.complex(x, x).exp().abs(),
    "skipping a kernel": skipping_a_kernel,
    "quantized": lambda x: rushlight.quantize(x[:, :256], "q8_0") * x[:, :256],
    "long": repeated,
}


@pytest.fixture
def x():
    x = rushlight.randn(1024, 300)
    rushlight.evaluate(x)
    return x


def shown(thing):
    return DisplayFormatter().format(thing)[0]


def bounds(rectangle):
    left, top, width, height = (int(rectangle.get(name)) for name in ("x", "y", "width", "height"))
    return left, top, left + width, top + height


def contains(outer, inner):
    return all(outer[i] <= inner[i] and inner[i + 2] <= outer[i + 2] for i in (0, 1))


def read(picture):
    """Return the bounds of the picture, of its boxes, and of its ops and inputs, with labels."""
    shapes = list(ElementTree.fromstring(picture))
    labelled = [
        (bounds(shape), text.text, text.get("text-anchor"))
        for shape, text in itertools.pairwise(shapes[2:])
        if shape.tag == f"{SVG}rect"
    ]
    boxes = [place for place, label, _ in labelled if label.startswith("kernel")]
    return bounds(shapes[1]), boxes, [(place, label) for place, label, anchor in labelled if anchor]


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_kernel_is_a_box_around_its_ops(name, x):
    result = PROGRAMS[name](x)
    with counting() as counts:
        explanation = rushlight.explain(result)
        formats = shown(explanation)
    assert counts["kernels_run"] == 0
    assert formats["text/plain"] == explanation and formats["image/svg+xml"] in formats["text/html"]
    whole, boxes, vertices = read(formats["image/svg+xml"])
    summaries = [line for line in explanation.splitlines() if line.startswith("kernel")]
    for box, summary in zip(boxes, summaries, strict=True):
        listed = summary.partition(": ")[2].partition(" ->")[0].split(", ")
        drawn = {label.split()[0] for place, label in vertices if contains(box, place)}
        assert drawn == {each.split()[0] for each in listed}
    assert all(contains(whole, place) for place, _ in vertices)
    for (one, _), (other, _) in itertools.combinations(vertices, 2):
        assert one[1] != other[1] or one[2] <= other[0] or other[2] <= one[0], "they overlap"


def test_scalars_and_inputs_are_labelled(x):
    vertices = read(shown(rushlight.explain((x * 2.5 + x).exp()))["image/svg+xml"])[2]
    assert [label for _, label in vertices] == ["input 1", "mul 2.5", "add", "exp"]


def test_the_picture_outlives_the_work(x):
    result = x - x.mean(0)
    explanation = rushlight.explain(result)
    before = shown(explanation)
    rushlight.evaluate(result)
    assert shown(explanation) == before
    assert list(shown(rushlight.explain(result))) == ["text/plain"]


def test_it_is_still_a_string(x):
    explanation = rushlight.explain(x.exp())
    text = "".join(explanation)
    assert isinstance(explanation, str) and {text: 1}[explanation] == 1
    assert (repr(explanation), f"{explanation}") == (repr(text), text)
    assert pickle.loads(pickle.dumps(explanation)) == copy.deepcopy(explanation) == text
    assert b"rushlight" not in pickle.dumps(explanation)
    assert json.loads(json.dumps(explanation)) == text
