"""Linear layers and convolutions in float32, forward and with their backward passes."""

import re

from harness import Suite
from statements import as_call, library_named, make_array

CASES = {
    "linear, 32 x 768 to 3072": ("F.linear(x, w)", "32 768", "3072 768"),
    "linear, 1024 x 768 to 768": ("F.linear(x, w)", "1024 768", "768 768"),
    "3x3, 64 channels at 56": ("F.conv2d(x, w, padding=1)", "8 64 56 56", "64 64 3 3"),
    "3x3, 256 channels at 14": ("F.conv2d(x, w, padding=1)", "8 256 14 14", "256 256 3 3"),
    "3x3, stride 2": ("F.conv2d(x, w, stride=2, padding=1)", "8 64 56 56", "128 64 3 3"),
    "1x1, 256 channels at 28": ("F.conv2d(x, w)", "8 256 28 28", "128 256 1 1"),
    "7x7 on RGB, stride 2": ("F.conv2d(x, w, stride=2, padding=3)", "4 3 224 224", "64 3 7 7"),
    "3x3 depthwise": ("F.conv2d(x, w, padding=1, groups=96)", "8 96 56 56", "96 1 3 3"),
}


def backward(lib, forward, operands):
    shape = " ".join(map(str, forward().shape))
    grad = lib.tensor(make_array(f"float32 {shape}"))

    def call():
        grads = lib.autograd.grad(forward(), operands, grad)
        getattr(lib, "evaluate", lambda *tensors: None)(*grads)
        return grads

    return call


def calls(library, pattern):
    lib = library_named(library)
    for name, (source, *shapes) in CASES.items():
        if re.search(pattern, name):
            x, w = (lib.tensor(make_array(f"float32 {s}"), requires_grad=True) for s in shapes)
            scope = {"lib": lib, "F": lib.nn.functional, "x": x, "w": w}
            yield name, as_call(f"{source}.detach()", scope)
            yield f"{name}, and back", backward(lib, eval(f"lambda: {source}", scope), (x, w))


SUITE = Suite(("Rushlight", "PyTorch"), calls)
