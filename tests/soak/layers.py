"""One layer at a time, on tensors large enough for tiles, panels and the other planned kernels.

Its results and gradients must be those that PyTorch finds in float64, to within the rounding of
their type. The size of an error is taken beside the largest element, so it shows a wrong or missing
term and not a last bit.
"""

import math
import random
import re
import warnings
from typing import NamedTuple

import numpy as np
import torch

import rushlight
from quantized.samples import SCHEMES
from rushlight._core import trees
from soak.checking import REFUSALS, Fault
from soak.gradients import AGREED, SKIPPED
from soak.guards import allocator
from soak.scopes import Unsuitable, elements, quantized
from support import changed

_TOLERANCES = {"float64": 1e-10, "float32": 2e-4, "float16": 1e-2, "bfloat16": 6e-2}
_ANY, _WIDE = ["float32"] * 5 + [*_TOLERANCES], ["float32"] * 3 + ["float64"]
_MOST_ELEMENTS = 1 << 21


class Family(NamedTuple):
    """In a line, `<a|b>` stands for one of its parts. `_scope` has the makers of operands."""

    largest: dict  # Of each size.
    dtypes: list
    lines: str


_FAMILIES = [
    Family({"A": 4, "B": 300, "C": 700, "D": 300}, _ANY, """
        F.linear(x(<B|A, B>, C), w(D, C), <None|x(D)>)<|.tanh()|.sigmoid() * x(D)|.sum(-1)>
        x(<A, B|B|1>, C) @ w(<|A, >D, C).mT ; w(D, C) @ x(C) ; x(B, D).addmm(x(B, C), w(D, C).T)
        lib.einsum('<abc,adc|acb,adc>->abd', x(A, C, C), w(A, D, C))
        F.bilinear(x(A, B), x(A, A), w(D, B, A)) ; lib.cdist(x(B, A + 9), x(D, A + 9) + 2)
    """),
    Family({"A": 6, "B": 90, "C": 90, "D": 50, "E": 50}, _ANY, """
        F.conv2d(x(A, B + 15, D + 3, E + 3), w(C + 15, B + 15, 3, 3), <None|x(C + 15)>, 1, <0|1|2>)
        F.conv2d(x(A, B + 15, D + 9, E + 9), w(C + 15, B + 15, 3, 3), padding=<1|(0, 1)>).tanh()
        F.conv2d(x(A, B, D, E), w(C, B, <1, 1|3, 3|1, 5|4, 2>), x(C), <1|2|(1, 3)>, <0|1|3>, <1|2>)
        F.conv2d(x(A, B, D, E), w(B * <1|2>, 1, <3, 3|5, 5|7, 7>), None, <1|2>, <1|3>, groups=B)
        F.conv2d(x(A, 2 * B, D, E), w(2 * C, B, 3, <1|3>), padding='same', groups=2)
        F.conv2d(x(A, 3, 4 * D, 4 * E), w(C, 3, <7, 7|4, 4>), x(C), <2|4>, <0|3>)
        F.conv_transpose2d(x(A, B, D, E), w(B, C, <2, 2|3, 3|4, 4>), x(C), <1|2>, <0|1>)
        F.conv1d(x(A, B, D * E), w(C, B, <1|3|10>), x(C), <1|2|5>, <0|2>, <1|4>)
        F.conv3d(x(1, B, A, D, E), w(A + 5, B, 3, 3, 3), None, <1|2>, 1)
    """),
    Family({"A": 6, "B": 70, "C": 60, "D": 60}, _ANY, """
        F.batch_norm(x(A, B, C + 3, D + 3), None, None, x(B), x(B), True)<|.tanh()>
        F.group_norm(x(A, 4 * B, C + 3, D + 3), <1|2|4>, x(4 * B), x(4 * B))
        F.<layer|rms>_norm(x(A, B, C * D + 7), (C * D + 7,), x(C * D + 7), eps=1e-3)
        x(A, B, C + 1, D + 1).<softmax|log_softmax|logsumexp|cumsum|var|sum|norm>(dim=<2|3>)
        F.avg_pool2d(x(A, B, C, D), <2|3>, <1|2>, <0|1>, <True|False>, <True|False>)
        F.adaptive_avg_pool2d(x(A, B, C, D), <1|7|(3, 5)>)
        F.interpolate(x(A, B, C, D), scale_factor=<2|0.5>, mode='<nearest|bilinear|bicubic>')
        F.pad(x(A, B, C, D), (1, 2, 0, 3), '<constant|reflect|replicate|circular>') * 2
        F.cross_entropy(x(A * B, C * D + 1), ids(C * D, A * B), label_smoothing=<0.0|0.1>)
        F.embedding(ids(C * D, A, B), x(C * D, B)) ; x(B, C * D).gather(1, ids(C * D, B, D))
        x(C, B).index_add(0, ids(C, A * D), x(A * D, B)) ; F.unfold(x(A, B, C, D), 3, 1, 1, <1|2>)
        (y := x(A, B, C * D)).roll(<1|-3|D>, <0|1|2>) - y.roll((-1, C), (1, 2)) + y
        lib.cat([x(A, B, C, D), x(A, B, C, D).sin(), x(A, B, C, D)], <0|1|2|3>) * 3
    """),
    Family({"A": 3, "B": 5, "C": 200, "D": 200, "E": 96}, _ANY, """
        attend(x(A, B, C, E), x(A, B, D, E), x(A, B, D, <E|16>), <None|x(C, D)|x(A, 1, 1, D)>)
        attend(x(A, B, C, E), x(A, B, C, E), x(A, B, C, E), is_causal=True)
        attend(x(A, 2 * B, <1|C>, E), x(A, B, D, E), x(A, B, D, E), enable_gqa=True)
    """),
    Family({"A": 30, "B": 40, "C": 70, "D": 150}, _WIDE, """
        recur('<LSTM|GRU|RNN>', x(A, B, C), D, num_layers=<1|2>, bidirectional=<True|False>)
        recur('<LSTM|GRU>', x(B, A, C), D, batch_first=True, bias=<True|False>)
    """),
    Family({"A": 70, "B": 300, "C": 12}, _WIDE, """
        lib.fft.<fft|ifft|rfft|irfft|hfft>(x(A, <B + 1|2 ** C|3 * 2 ** C>), dim=<0|1|1>)
        lib.fft.<fft2|rfft2|ifft2>(x(C, A, B), norm='<ortho|forward>')
        lib.fft.<fft|ifft|irfft>(lib.complex(x(C, A, B), x(C, A, B)), <None|64|100>, <0|1|2>)
    """),
    Family({"A": 40, "B": 5000, "C": 70}, _WIDE, """
        apart(A, B + C).topk(<1|5|C>, largest=<True|False>) ; apart(B + C, A).topk(C, 0)
        apart(A, <B|C>).<sort|median|max|cummax>(<0|1|1>) ; apart(A, B + C).kthvalue(C)
        F.max_pool2d(apart(2, A, C + 2, C + 5), <2|3>, <1|2>, <0|1>, return_indices=True)
    """),
    Family({"A": 200, "B": 200, "C": 6}, ["float32"], """
        quantized_linear(steps(<A|A|C>, 256 * C), blocks(B, 256 * C), <None|x(B)>)
        F.linear(x(<A|A|C>, 256 * C), blocks(B, 256 * C)) ; x(A, B) @ blocks(B, 256 * C)
    """),
]  # fmt: skip
_LINES = [
    (family, line.strip())
    for family in _FAMILIES
    for line in re.split(r" ; |\n", family.lines.strip())
]


def written(seed):
    """Return a program's lines and controls."""
    chance = random.Random(f"layers {seed}")
    family, line = chance.choice(_LINES)
    line = re.sub(r"<(.*?)>", lambda found: chance.choice(found[1].split("|")), line)
    sizes = [math.ceil(most * chance.uniform(0.01, 1) ** 1.5) for most in family.largest.values()]
    header = f"{', '.join(family.largest)}, S = {', '.join(map(str, sizes))}, {seed}"
    controls = {"dtype": chance.choice(family.dtypes), "threads": chance.choice([1, 3])}
    controls |= {"warm_up": chance.random() < 0.7, "guard_at_end": chance.random() < 0.7}
    return [header, f"result = {line}"], controls


def _scope(lib, dtype, leaves):
    """Operands hold numbers that `dtype` has, and every float among them is a leaf."""
    scope, made = {"lib": lib, "F": lib.nn.functional}, []
    held_as = lib.float64 if lib is torch else getattr(lib, dtype)

    def source(shape):
        if math.prod(shape) > _MOST_ELEMENTS:
            raise Unsuitable
        made.append(shape)
        return np.random.default_rng([scope["S"], len(made)])

    def leaf(numbers, chance):
        """Its dimensions may lie in any order, and its rows may be parts of longer ones."""
        order = chance.permutation(numbers.ndim) if chance.random() < 0.3 else range(numbers.ndim)
        numbers, start = numbers.transpose(order), 3 * (chance.random() < 0.15)
        padded = np.pad(numbers, [(0, 0)] * (numbers.ndim - 1) + [(start, 0)], constant_values=9e3)
        rounded = torch.tensor(padded).to(getattr(torch, dtype)).double().contiguous().numpy()
        tensor = lib.tensor(rounded).to(held_as)[..., start:].permute(*np.argsort(order).tolist())
        if lib is torch:  # In some other layouts, its `batch_norm` gives wrong gradients.
            tensor = tensor.clone(memory_format=torch.contiguous_format)
        leaves.append(tensor.detach().requires_grad_())
        return leaves[-1]

    def x(*shape):
        return leaf((chance := source(shape)).standard_normal(shape), chance)

    def w(*shape):
        chance = source(shape)
        return leaf(chance.standard_normal(shape) / math.sqrt(math.prod(shape[1:])), chance)

    def apart(*shape):
        """No two elements are equal."""
        chance, count = source(shape), math.prod(shape)
        return leaf(chance.permutation(count).reshape(shape) / count - 0.5, chance)

    def ids(bound, *shape):
        return lib.tensor(source(shape).integers(0, bound, shape))

    def steps(*shape):
        """Rounding these to 8 bits, in blocks of 32, loses nothing."""
        chance = source(shape)
        numbers = chance.integers(-127, 128, shape).reshape(-1, 32)
        numbers[:, 5] = 127
        scales = 2.0 ** -chance.integers(5, 9, (len(numbers), 1))
        return lib.tensor((numbers * scales).reshape(shape)).to(held_as)

    def blocks(*shape):
        chance = source(shape)
        weights = quantized(str(chance.choice(SCHEMES)), shape, int(chance.integers(1000)))
        return torch.tensor(elements(weights.dequantize())).double() if lib is torch else weights

    def recur(kind, input, size, **options):
        layer = getattr(lib.nn, kind)(input.shape[-1], size, **options, dtype=held_as)
        weights = {name: w(*each.shape) for name, each in layer.named_parameters()}
        return lib.func.functional_call(layer, weights, input)

    F = lib.nn.functional
    others = {"attend": F.scaled_dot_product_attention}
    others["quantized_linear"] = F.linear if lib is torch else F.quantized_linear
    scope |= {each.__name__: each for each in (x, w, apart, ids, steps, blocks, recur)} | others
    return scope


def _outcome(lib, text, dtype):
    """Return each result, and the gradient of each leaf, by a description."""
    exec(text, scope := _scope(lib, dtype, leaves := []))
    results, _ = trees.flatten(scope["result"])
    results = [lib.view_as_real(r.resolve_conj()) if r.is_complex() else r for r in results]
    found = {f"result {number}": each for number, each in enumerate(results)}
    if ends := [each for each in results if each.requires_grad]:
        chance = np.random.default_rng(0)
        weights = [lib.tensor(chance.integers(-4, 5, end.shape) / 4).to(end.dtype) for end in ends]
        grads = lib.autograd.grad(ends, leaves, weights, materialize_grads=True)
        found |= {f"the gradient of operand {number}": each for number, each in enumerate(grads)}
    return {what: elements(each.detach()).astype(np.float64) for what, each in found.items()}


def check(text, *, dtype, guard_at_end=True, **controls):
    """Check a program, unless PyTorch refuses it. Say whether it did."""
    allocator.at_end = guard_at_end
    with warnings.catch_warnings(action="ignore"):
        try:
            theirs = _outcome(torch, text, dtype)
        except REFUSALS:
            return SKIPPED
        with changed(**controls):
            for _ in range(1 if controls.get("warm_up", True) else 3):
                _compare(_outcome(rushlight, text, dtype), theirs, _TOLERANCES[dtype])
    return AGREED


def _compare(ours, theirs, tolerance):
    count = theirs["result 0"].size
    for (what, own), expected in zip(ours.items(), theirs.values(), strict=True):
        if own.shape != expected.shape:
            raise Fault("the shape differs from PyTorch's", what, f"{own.shape}, {expected.shape}")
        # A bias's gradient is a sum of many terms, which may cancel while their roundings do not.
        scale = np.abs(expected).max(initial=max(math.sqrt(count / expected.size) / 4, 1))
        error = np.abs(own - expected).max()
        if not error <= tolerance * scale:
            raise Fault("differs from PyTorch", what, f"by {error:.3g}, beside {scale:.3g}")
