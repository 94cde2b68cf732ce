"""Layers and other composites on tiny inputs, with no gradients."""

import re

from harness import Suite
from statements import as_call, library_named, make_array

ROWS, STEPS, IMAGES = "float32 4 16", "float32 5 4 16", "float32 2 3 8 8"
# A layer's constructor, its input, and how it is called.
CASES = [
    ("Linear(16, 8)", ROWS, "layer(x)"),
    ("LayerNorm(16)", ROWS, "layer(x)"),
    ("BatchNorm1d(16)", ROWS, "layer(x)"),
    ("BatchNorm2d(3).eval()", IMAGES, "layer(x)"),
    ("GroupNorm(4, 16)", ROWS, "layer(x)"),
    ("GELU()", ROWS, "layer(x)"),
    ("LogSoftmax(1)", ROWS, "layer(x)"),
    ("Conv2d(3, 4, 3, padding=1)", IMAGES, "layer(x)"),
    ("MaxPool2d(2)", IMAGES, "layer(x)"),
    ("Embedding(10, 16)", "below 10 4", "layer(x)"),
    ("LSTMCell(16, 8)", ROWS, "layer(x)[0]"),
    ("GRU(16, 8)", STEPS, "layer(x)[0]"),
    ("MultiheadAttention(16, 2)", STEPS, "layer(x, x, x)[0]"),
    ("TransformerEncoderLayer(16, 2, 32).eval()", STEPS, "layer(x)"),
    ("MSELoss()", ROWS, "layer(x, x[0].expand(4, 16))"),
    ("CrossEntropyLoss()", ROWS, "layer(x, classes)"),
]


def calls(library, pattern):
    lib = library_named(library)
    lib.set_grad_enabled(False)
    for constructor, input, call in CASES:
        if re.search(pattern, constructor):
            layer = eval(constructor, vars(lib.nn))
            for each in layer.parameters():
                values = make_array(f"float32 {each.numel()}")
                each.copy_(lib.tensor(values - 0.6).view(each.shape))
            scope = {"lib": lib, "layer": layer, "x": lib.tensor(make_array(input))}
            scope["classes"] = lib.tensor(make_array("below 16 4"))
            yield f"`{constructor}`", as_call(call, scope, is_small=True)


SUITE = Suite(("Rushlight", "PyTorch"), calls, unit="us", warm_calls=3000)
