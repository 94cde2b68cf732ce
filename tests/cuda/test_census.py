"""Counts that every prim, and every rule for a gradient, runs on a simulated GPU.

A new one fails the count until a line of `PROGRAMS` reaches it.
"""

import contextlib
import functools
import gc
import importlib
import re
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

import rushlight
from cuda.simulated import simulated_gpus
from cuda.test_primitives import arity
from opinfo.driver import tensors_in
from rushlight._batching.unwrapping import UnwrapCall, WrapCall
from rushlight._dispatch import op
from rushlight._kernel.primitives import COPY, Primitive
from rushlight._lazy.base import Storage
from rushlight._lazy.state import current
from rushlight._prims import apply
from rushlight._prims.calls import PRIMS, Interceptor
from rushlight._prims.elementwise import MAP
from rushlight._prims.structural import _REDUCTION_RULES
from rushlight._vision import operators
from rushlight._vision.boxes import nms
from support import same, to_torch

# By the order of the gradients to take. `x` and `y` are 4 by 4, `p` is positive definite, `i` has
# four indices, `image` is 4-d, and `q` is `r` quantized.
PROGRAMS = {
    0: """
x.detach().clone().resize_(5, 5)[0] | x.data_ptr() % 4 * x
x.clone().copy_(y.cpu()).detach().copy_(y.detach().cpu()) | lib.from_dlpack(x.detach().__dlpack__())
lib.func.vmap(lib.sin)(x) | (x > 0).nonzero() | i.repeat_interleave(i) | x.kthvalue(2)
lib.searchsorted(x.sort().values, y) | x.detach().unique(dim=0) | x.quantile(0.3)
lib.randperm(5, device=x.device) | (x * 1j).detach().index_reduce(0, i, (y * 1j).detach(), "prod")
lib.ormqr(*lib.geqrf(x.detach()), y.detach()) | x.new_empty(0).set_(x.untyped_storage())
lib.eig(p.detach())[0].sum() | x.new_tensor([np.ones(300)] * 2)
""",
    1: """
all_primitives(x, y) | x.prod(1) | x.amax(1) | x.amin(1) | x.max(1) | x[i] | x[i[:0]]
x.cpu().pin_memory().to(x.device) | x.clone().index_add_(0, i, y) | lib.cat([x, y]) | x[x > 0]
x.median() | F.dropout(x) | (x * 1j).conj().resolve_conj() | x**3 | x.frexp() | x.ldexp(y)
x.scatter_reduce(0, i.expand(4, 4), y, "prod") | x.scatter_reduce(0, i.expand(4, 4), y, "amax")
F.hardtanh(x) | F.threshold(x, 0, 1) | F.hardshrink(x) | F.softshrink(x) | x.norm(3) | x @ y
x.softmax(1) | x.log_softmax(1) | x.logsumexp(1) | x.cumsum(1) | x.logcumsumexp(1)
lib.var_mean(x, 1) | F.layer_norm(x, [4]) | F.embedding(i, x, 0) | F.cross_entropy(x, i)
F.smooth_l1_loss(x, y) | F.binary_cross_entropy(x.sigmoid(), y.sigmoid()) | lib.cdist(x, y)
F.binary_cross_entropy_with_logits(x, y, pos_weight=y[0]) | lib.fft.rfft(x) | F.fold(x, 3, 2)
F.ctc_loss(x.log_softmax(1)[:, None], i[None, :1], [4], [1]) | F.max_pool2d(image, 2, 1)
F.avg_pool2d(image, 2, 1) | F.interpolate(image, 5, mode="bilinear") | q.clone()
F.scaled_dot_product_attention(x, y, y) | F.scaled_dot_product_attention(x, y, y, dropout_p=0.5)
lib.nn.GRU(4, 2).double().to(x.device)(x) | L.cholesky(x[:0, :0]) | L.qr(x).R.abs()
L.cholesky(p) | x.cholesky_solve(p.tril()) | p.tril().cholesky_inverse() | L.lu(x) | L.solve(x, y)
L.solve_triangular(p, y, upper=True) | L.inv(x) | L.slogdet(x) | L.svdvals(x) | L.pinv(x)
L.householder_product(x, y[0]) | lib.ormqr(x, y[0], y) | L.eigvals(x).abs().sum()
L.eigvalsh(p) | F.cosine_similarity(x, y) | L.solve(x, y.expand(2, 4, 4)) | lib.geqrf(x)
L.ldl_solve(*L.ldl_factor(p), y) | lib.lobpcg(p, 1, niter=1)[0] | x.roll(1, 0)
lib.fake_quantize_per_tensor_affine(r, 0.1, 0, -9, 9) | lib._standard_gamma(x.exp())
lib._sample_dirichlet(x.exp()) | nms(x.detach().cumsum(1), y[0].detach(), 0.5)
vision.roi_align(image, x.new_tensor([[0, 0, 0, 2, 2]]) + 0 * x[0, 0], 1.0, 2, 2, 1, False)
vision.roi_pool(image, x.new_tensor([[0, 0, 0, 2, 2]]) + 0 * x[0, 0], 1.0, 2, 2)
lib.pstrf(p) | lib.gels(x, y) | lib.histogram(x, y[0].sort().values)
lib.sparse.mm(x.to_sparse_csr(), y, "amax")
L.lstsq(x, y).solution | F.quantized_linear(r, q, activations="int8")
""",
    2: """
F.conv2d(image, x.view(1, 4, 2, 2)) | F.nll_loss(x, i) | x.cumprod(1) | L.matrix_exp(x)
lib.sparse.mm(x.to_sparse(), y)
""",
    3: "L.det(x)",
}

# They take or make memory on the host, so there is nothing for a GPU to run.
ONLY_ON_THE_HOST = "adopt copy_to_segment export_array lapack move_to_segment over_segment pinned"


class Census(Interceptor):
    """Notes the prims that touch a GPU's tensors, even from within another, and the rules used."""

    def __init__(self):
        super().__init__()
        self.found = set()

    def handle(self, call, operands):
        current().interceptor = self
        return self.run(type(call).run, call, operands)

    def run(self, function, call, operands):
        result = function(call, operands)
        storages = [each for each in operands if type(each) is Storage]
        storages += [each._storage for each in tensors_in([operands, result])]
        if any(each.value.device.name.type == "cuda" for each in storages):
            self.found.add(call.prim)
        return result

    def watching(self, kind):
        """`vmap` sets other interceptors aside, so its own calls are watched by their classes."""
        run = kind.run
        return mock.patch.object(kind, "run", lambda *arguments: self.run(run, *arguments))

    def noting(self, rule):
        def noted(*arguments, function=rule.function):
            self.found.add(rule)
            return function(*arguments)

        return mock.patch.object(rule, "function", noted)


def all_rules():
    source = Path(rushlight.__file__).parents[1]
    for path in source.glob("rushlight/**/*.py"):  # Some are otherwise imported on demand.
        if re.search(r"@(composite|\w*routine|\w*prim)|Prim(itive)?\(", path.read_text()):
            importlib.import_module(".".join(path.relative_to(source).with_suffix("").parts))
    groups = {name: prim.rules for name, prim in PRIMS.items()}
    groups |= {reduction.name: rules for reduction, rules in _REDUCTION_RULES.items()}
    groups |= {each: MAP.rules_for({"primitive": each}) for each in differentiable_primitives()}
    return {rule: f"rule {n} of {name}" for name in groups for n, rule in enumerate(groups[name])}


@functools.cache
def differentiable_primitives():
    return [each for each in gc.get_objects() if type(each) is Primitive and any(each.derivatives)]


@op
def _all_primitives(x, y):
    """The gradients of this run every elementwise rule."""
    results, two = [], x.new_full((), 2.0)
    for primitive in differentiable_primitives():
        if primitive is COPY:  # Only `copy` may apply it.
            continue
        rules = (*primitive.derivatives, *[None] * 4)[primitive.conditions :]
        given = [each if rule else two for each, rule in zip((x, y, x, y), rules, strict=False)]
        given = [*[x > y] * primitive.conditions, *given]
        results.append(apply(primitive, *given[: arity(primitive, x.dtype)]))
    return results


def derivatives(program, order, device):
    """Return a program's results, and their gradients up to some order."""
    rushlight.manual_seed(0)
    x, y, image = leaves = [
        rushlight.randn(shape, dtype=rushlight.float64).to(device).requires_grad_()
        for shape in ((4, 4), (4, 4), (1, 4, 3, 3))
    ]
    names = {"lib": rushlight, "F": rushlight.nn.functional, "L": rushlight.linalg, "np": np}
    names |= {"x": x, "y": y, "image": image, "i": rushlight.tensor([1, 0, 3, 1], device=device)}
    names |= {"p": x @ x.mT, "all_primitives": _all_primitives, "vision": operators, "nms": nms}
    rows = rushlight.randn(2, 32)
    for name, leaf in ("q", rushlight.quantize(rows, "q8_0")), ("r", rows):
        leaves.append(names.setdefault(name, leaf.to(device).requires_grad_()))
    found = outputs = tensors_in(eval(program, names))
    for _ in range(order):
        if outputs := [each for each in outputs if each.requires_grad]:
            options = {"create_graph": order > 1, "allow_unused": True}
            with contextlib.suppress(NotImplementedError):  # Refusing is what some rules are for.
                outputs = rushlight.autograd.grad(outputs, leaves, outputs, **options)
            found = found + (outputs := tensors_in(outputs))
    return found


def test_every_prim_and_rule_runs_on_a_gpu():
    rules, census = all_rules(), Census()
    programs = [
        (program, order)
        for order, text in PROGRAMS.items()
        for line in text.strip().splitlines()
        for program in line.split(" | ")
    ]
    with simulated_gpus("routed"), contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        expected = [[*map(to_torch, derivatives(*each, "cpu"))] for each in programs]
        watches = [*map(census.noting, rules), *map(census.watching, (UnwrapCall, WrapCall))]
        for manager in census, *watches:
            stack.enter_context(manager)
        for each, reference in zip(programs, expected, strict=True):
            try:
                same(derivatives(*each, "cuda"), reference)
            except Exception as error:
                error.add_note(each[0])
                raise
    missed = {name for name, prim in PRIMS.items() if prim not in census.found}
    missed |= {name for rule, name in rules.items() if rule not in census.found}
    assert not (wrong := missed ^ set(ONLY_ON_THE_HOST.split())), ", ".join(sorted(wrong))
