"""Random programs of views and writes, whose first and second derivatives must be PyTorch's.

A line that PyTorch refuses for the sake of gradients must be refused, and no other may be.
"""

import contextlib
import functools
import itertools
import random
import re
import warnings

import numpy as np
import torch

import rushlight
from soak.checking import REFUSALS, Fault
from soak.company import company
from soak.scopes import (
    Unsuitable,
    elements,
    our_scope,
    storage_of,
    their_scope,
    their_tensor,
    whole_batch,
)
from soak.subclasses import OURS, THEIRS
from soak.templates import by_kind
from soak.writer import Writer
from support import changed

# Where PyTorch's `ravel` copies, it gives a view of a hidden tensor, which writes then go by.
_VIEWS = by_kind("""
# fc view
{x}{key} ; {x}{key} ; {x}{key} ; {x}.permute({order}) ; {x}.transpose({d}, {e}) ; {x}.mT ; {x}[0]
{x}.unsqueeze({d}) ; {x}.reshape(-1) ; {x}.reshape(-1, {k}) ; {x}.flatten({d}) ; {x}.squeeze()
{x}.expand({k}, *{x}.shape) ; {x}.unfold({d}, {k}, {step}) ; {x}.diagonal({shift}, {d}, {e})
{x}.chunk({k}, {d})[-1] ; {x}.unbind({d})[-1] ; [*{x}][-1] ; {x}.view({x}.shape[::-1]) ; {x}.T
{x}.narrow({d}, 0, 1).expand_as({x}) ; {x}.contiguous() ; {x}.detach() ; {x}.data ; {x}.mH
{w}.as_strided({x}.shape[::-1], {x}.stride()[::-1]) ; {x}.as_strided(({k}, 2), ({step}, {bit}))
{x}.as_strided((2,), ({step},), {bit}) ; lib.atleast_3d({x}) ; {x}.view_as({x})
{x}.contiguous().ravel()
lib.broadcast_tensors({y}, {x}[None])[{bit}] ; lib.einsum('ii->i', {x}) ; {x}.tensor_split(2)[1]
lib.meshgrid({x}.flatten()[:3], {y}.flatten()[:2], indexing='ij')[{bit}] ; {x}.movedim({d}, {e})
quietly(lambda: {x}{key}).detach() ; {x}.as_subclass(lib.Tensor) ; {x}[lib.tensor(0)]
# f view
lib.view_as_complex({x}[..., :2])
# c view
{x}.real ; {x}.imag ; {x}.conj() ; {x}.conj() ; lib.view_as_real({x}) ; {x}.conj().imag
""")
_RESULTS = by_kind("""
# fc result
{x} + {y} ; {x} + {y} ; {x} - {y} * 2 ; {x} * {y} ; {x} * {x} ; {x} * 0.5 ; {x}.clone() ; -{x}
{x} + 1 ; {x} + 1 ; {x}.sin() ; ({x} / 4).exp() ; {x}.sum({dims}, {keep}) ; {x}.flip({dims})
{x}.roll(1, {d}) ; lib.cat([{x}, {alike}], {d}) ; lib.stack([{x}, {alike}, {x}], {d})
{x}[{colons}{index}] ; ({x} + 1).gather({d}, {indices}) ; {x}[{mask}] ; lib.where({mask}, {x}, {y})
backwards({x}, {d}).clone().contiguous() ; (backwards({x}, {d}){key} + 1).contiguous()
{x}.cumsum({d}) ; {x}.mean({d}) ; F.pad({x}, (1, {bit})) ; {x}.repeat_interleave(2, {d}).clone()
{x}.clone().transpose_({d}, {e}) ; ({x} + 1).unsqueeze_({d}) ; {x}.type_as({y}) + 0
# f result
{x}.tanh() ; {x}.relu() ; lib.complex({x} + 0, {alike} + 0)
# c result
{x}.conj_physical() ; {x}.resolve_conj() ; {x}.real * {x}.imag
""")
_WRITES = by_kind("""
# fc write
{w}.copy_({apart}) ; {w}.add_({apart}) ; {w}.add_({y} + 1) ; {w}.mul_({y} + 1) ; {w}.mul_({apart})
{w}.mul_(0.5) ; {w}.zero_() ; {w}.neg_() ; {w}.sin_() ; {w}{key} = 1 ; {w}{key} = ({alike} + 1){key}
{w}{key} = ({alike} + 1){key} ; {w}{key} *= 2 ; {w}{key} += ({alike} + 1){key} ; {w}.div_(4).exp_()
{w}[1:] = {x}[:-1] + 1 ; {w}[0] = {alike}.sum() ; {w}[{mask}] = 1 ; {w}.masked_fill_({mask}, 0)
{w}[{colons}{shuffle}] = {alike} + 1 ; {w}.index_add_({d}, {shuffle}, {alike} + 1)
{w}.diagonal().fill_({alike}.sum()) ; {w}.fill_({alike}.sum()) ; {w}[{mask}] += 1
write_backwards({w}, {d}, {alike} + 1) ; {w}.index_fill_({d}, {index}, 1)
for turn in range(1, len({x})): {w}[turn] = {x}[turn - 1] * 0.5 + ({alike} + 1)[turn]
for turn in range(len({x})): {w}[turn] += ({alike} + 1)[-1 - turn]
unwatched({x}).transpose_({d}, {e}) ; unwatched({x}).unsqueeze_({d}) ; unwatched({x}).squeeze_()
unwatched({x}).t_() ; unwatched({x}).as_strided_({x}.shape[::-1], {x}.stride()[::-1])
lib.add({alike} + 1, 1, out={w})
quietly(lambda: {w}.mul_(0.5)) ; quietly(lambda: {w}{key}.add_({alike}.sum())) ; {w}.data.mul_(0.5)
quietly(lambda: {w}{key}).add_({alike}.sum())
# f write
{w}.relu_() ; {w}.tanh_() ; F.relu({w}, inplace=True)
""")
_MARKS = by_kind("""
# fc mark
{x}.retain_grad() ; {x}.retain_grad() ; double({x}) ; double({x})
unviewed({x}).detach_() ; rooted({x}).requires_grad_()
""")
_HABITS = {"source": 1, "view": 7, "result": 6, "overwrite": 7, "mark": 1}
_REFUSED = re.compile("leaf Variable that requires grad|out=... arguments don't support")
_CHANGED = "modified by an inplace operation"
_SIGNED = re.compile(r"\.conj\(|\.mH")
_OUTSIDE_WRITE_AFTER_SIGNS = re.compile(rf"(?s)({_SIGNED.pattern}).*\na\d+\[")
_LINES = 12
AGREED, SKIPPED = "agreed", "skipped"


def _names(lib, tensor):
    hooked_views = []

    def data(dtype, shape, seed):
        parts = np.random.default_rng(seed).uniform(-1, 1, (2, *shape))
        return tensor(np.asarray(parts[0] + 1j * parts[1] if dtype.is_complex else parts[0]))

    def apart(source, target):
        """PyTorch does not notice every overlap of a write with its source."""
        if lib is torch and storage_of(source) == storage_of(target):
            raise Unsuitable
        return source

    def rooted(root):
        """A view that is a leaf loses its gradient in PyTorch if its base is written to.

        And a base's earlier views would say that they need a gradient, but give it none.
        """
        if lib is torch and (root._is_view() or (root._use_count() > 1 and not root.requires_grad)):
            raise Unsuitable
        return root

    def unwatched(tensor):
        """In PyTorch, a retained gradient keeps the shape that its tensor had before `t_`.

        It also replays the views of a complex tensor's parts on the new layout.
        """
        if lib is torch and (
            tensor.retains_grad or (tensor.is_complex() and tensor._use_count() > 1)
        ):
            raise Unsuitable
        return _up_to_date(tensor) if lib is torch else tensor

    def unviewed(tensor):
        """In PyTorch, a view still needs a gradient once its base is detached and overwritten."""
        if lib is torch and tensor._use_count() > 1:
            raise Unsuitable
        return tensor

    def double(tensor):
        """PyTorch can crash if such a tensor is given a hook."""
        if lib is torch and (tensor._backward_hooks or _is_cut_off(tensor)):
            raise Unsuitable
        if lib is torch and tensor._is_view():
            hooked_views.append((tensor.detach(), tensor._version))
        tensor.register_hook(lambda grad: None if grad is None else grad * 2)

    names = data, apart, rooted, unwatched, unviewed, double
    others = {"quietly": lambda call: lib.no_grad()(call)(), "hooked_views": hooked_views}
    return {each.__name__: each for each in names} | others


def _up_to_date(tensor):
    """Until it is asked, PyTorch may take a view for a leaf after its base gains a history."""
    with contextlib.suppress(RuntimeError):
        tensor.grad_fn  # noqa: B018
    return tensor


def _their_scope():
    scope = their_scope()

    def writable(tensor):
        _up_to_date(whole_batch(tensor))
        return scope["writable"](_up_to_date(tensor))

    return scope | _names(torch, their_tensor) | {"writable": writable}


class _Writer(Writer):
    mixed_in = {"subclass": 0.03, "batch": 0.2, "share": 0.08, "outside_write": 0.08}  # noqa: RUF012
    batched_views, batched_results, batched_writes = _VIEWS, (_RESULTS,), _WRITES

    def __init__(self, random, sizes, dtypes):
        super().__init__(random, sizes, _HABITS, dtypes)
        self._start = _their_scope() | sizes | {"S": 0}
        self.scope = self._start.copy()

    def _try(self, line):
        """A line that fails may have done a part of its work, so the program starts again."""
        if line is None:
            return
        line = line.partition("  # ")[0]
        try:
            exec(line, self.scope)
            for name in self.names():
                if not 0 < self.scope[name].numel() <= self.most_elements:
                    raise Unsuitable
                self.scope[name].grad_fn  # noqa: B018 (PyTorch refuses some views only now)
            self.lines.append(line)
        except REFUSALS as error:
            if _REFUSED.search(str(error)) and self.random.random() < 0.2:
                self.lines.append(line)
            self.scope = self._start.copy()
            for earlier in self.lines:
                _refusal(earlier, self.scope)

    def source(self):
        name, dtype = self._new("t"), self.random.choice(self.dtypes)
        shape = self.random.choice(["(B, C)", "(B, C)", "(C, C)", "(A, B, C)", "(C,)"])
        layout = self.random.choice(["", "", "", ".transpose(0, -1)", "[..., ::2].detach()"])
        history = self.random.choice([".requires_grad_()", ".requires_grad_() + 0"])
        history = "" if self.names() and self.random.random() < 0.4 else f".detach(){history}"
        made = f"data(lib.{dtype}, {shape}, S + {self.made})"
        if self.random.random() < 0.25:
            made = f"lib.from_numpy({made}.numpy())"
        return f"{name} = {made}{layout}{history}"

    def share(self):
        name = self.pick()
        return f"{self._new('a')} = writable({name}).detach().numpy()"

    def view(self):
        return self._assign(_VIEWS)

    def result(self):
        return self._assign(_RESULTS)

    def overwrite(self):
        return self._fill(_WRITES)

    def mark(self):
        return self._fill(_MARKS)

    def _respelt(self, text):
        return text


@functools.lru_cache(maxsize=1)
def _family(first_seed):
    chance = random.Random(f"gradients {first_seed}")
    sizes = {name: chance.choice([1, 2, 2, 3, 3, 4, 5]) for name in "ABC"}
    dtypes = chance.choice([["float64"], ["float64"], ["float64", "complex128"], ["complex128"]])
    controls = chance.choice([{}] * 13 + [{"warm_up": False}] * 2 + [{"small": 0}])
    return sizes, _Writer(chance, sizes, dtypes).write(_LINES), controls


def written(first_seed, seed):
    """Return a program's lines and controls. The seed chooses its data, and its loss's terms."""
    sizes, lines, controls = _family(first_seed)
    return [f"A, B, C, S = {', '.join(map(str, sizes.values()))}, {seed}", *lines], controls


def _refusal(line, scope):
    try:
        exec(line, scope)
    except REFUSALS as error:
        return error
    return None


def _weighted(lib, tensors, scope):
    """Return a real number that depends on every element, and keep no tensor for the gradient."""
    terms = [
        (each * scope["data"](each.dtype, each.shape, number)).sum().real
        for number, each in enumerate(tensors)
        if each is not None and each.requires_grad
    ]
    return sum(terms) if terms else None


def _derivatives(lib, scope, kept):
    """Yield what is to agree. `kept` are the leaves, whose names may have been rebound."""
    names = [name for name in scope if re.fullmatch(r"t\d+", name)]
    yield from ((f"{name}.requires_grad", scope[name].requires_grad) for name in names)
    classes = [*(OURS if lib is rushlight else THEIRS).values()]
    yield from ((f"the class of {name}", classes.index(type(scope[name]))) for name in names)
    arrays = [name for name in scope if re.fullmatch(r"a\d+", name)]
    yield from ((name, scope[name]) for name in names + arrays)
    chance = random.Random(scope["S"])
    ends = [scope[name] for name in names if name == names[-1] or chance.random() < 0.5]
    inputs = {name: scope[name] for name in names if scope[name].requires_grad} | kept
    if (loss := _weighted(lib, ends, scope)) is None:
        return
    wanted = [each for each in inputs.values() if each.requires_grad]
    firsts = lib.autograd.grad(loss, wanted, create_graph=True, materialize_grads=True)
    if lib is torch and [each.shape for each in firsts] != [each.shape for each in wanted]:
        raise Unsuitable  # It has replayed a conjugate view on a base that has changed its shape.
    yield from ((f"the gradient of input {n}", each) for n, each in enumerate(firsts))
    loss.backward(retain_graph=True)
    if lib is torch and _share_gradients(wanted):
        raise Unsuitable
    yield from ((f"{name}.grad", _grad_of(lib, each)) for name, each in inputs.items())
    leaves = [each for each in wanted if each.is_leaf]
    end = _weighted(lib, [*firsts, loss], scope)
    seconds = lib.autograd.grad(end, leaves, None, True, materialize_grads=True) if leaves else ()
    yield from ((f"the second gradient of leaf {n}", each) for n, each in enumerate(seconds))
    loss.backward()
    grads = {f"{name}.grad, added to": _grad_of(lib, each) for name, each in inputs.items()}
    yield from grads.items()
    with lib.no_grad():  # No two may share their memory.
        for each in grads.values():
            each.add_(1)
    yield from grads.items()
    yield from ((f"{name}, in the end", scope[name]) for name in names)


def _share_gradients(tensors):
    """PyTorch may give two leaves views of one gradient, and then adds to that twice."""
    grads = {id(each): each.grad for each in tensors if each.grad is not None}
    return len(set(map(storage_of, grads.values()))) < len(grads)


def _grad_of(lib, tensor):
    return lib.zeros_like(tensor) if tensor.grad is None else tensor.grad


def _outcome(lib, scope, lines, others):
    """Return a list of descriptions, each with an array or an error."""
    found, kept = [], {}
    for line in lines:
        found.append((line, others.run(line, scope, _refusal, line, scope)))
        if made := re.match(r"(t\d+) = (data|lib.from_numpy).*requires_grad_\(\)$", line):
            kept[f"the first {made[1]}"] = scope[made[1]]

    def differentiate():
        try:
            for what, thing in _derivatives(lib, scope, kept):
                found.append((what, np.array(elements(thing))))
        except REFUSALS as error:
            found.append(("the backward pass", error))

    others.run(lines[0], scope, differentiate)
    return found


def _compare(ours, theirs):
    for (what, own), (their_what, expected) in zip(ours, theirs, strict=False):
        if isinstance(own, Exception) and not isinstance(expected, Exception):
            raise Fault(f"{type(own).__name__} where PyTorch has none", what, str(own)) from own
        if isinstance(expected, Exception):
            if not isinstance(own, RuntimeError):
                raise Fault("no refusal", their_what, str(expected))
        elif own is not None:
            scale = 1e-9 * max(1, np.abs(expected * 1.0).max(initial=0))
            if own.shape != expected.shape or not np.allclose(own, expected, 0, scale, True):
                raise Fault("differs from PyTorch", what, str(own), str(expected))


def _is_cut_off(thing):
    """PyTorch says that a view from before its base needed a gradient needs one, but gives none."""
    if not (isinstance(thing, torch.Tensor) and thing._is_view() and thing.requires_grad):
        return False
    try:
        return thing.grad_fn is None
    except RuntimeError:
        return True


def check(text, *, taking_turns=False, looking_on=False, **controls):
    """Check a program, unless PyTorch has another fault to find with it. Say whether it did."""
    lines = text.strip().splitlines()
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        with company() as nobody:
            theirs = _outcome(torch, scope := _their_scope(), lines, nobody)
        errors = [str(each) for _, each in theirs if isinstance(each, Exception)]
        if any(map(_is_cut_off, scope.values())):
            return SKIPPED
        if not all(_REFUSED.search(each) or _CHANGED in each for each in errors):
            return SKIPPED
        if any(view._version != version for view, version in scope["hooked_views"]):
            return SKIPPED  # In PyTorch, the gradient of a write through a view misses its hooks.
        if isinstance(theirs[-1][1], Exception) and _SIGNED.search(text):
            theirs.pop()  # An op saves a copy of a view with signs here, so that may be changed.
        if _OUTSIDE_WRITE_AFTER_SIGNS.search(text):  # PyTorch differentiates at the new values.
            theirs = [*itertools.takewhile(lambda each: "the gradient" not in each[0], theirs)]
        with changed(**controls) if controls else contextlib.nullcontext():
            for _ in range(1 if controls.get("warm_up", True) else 3):
                scope = our_scope(repeats=False) | _names(rushlight, rushlight.tensor)
                with company(taking_turns, looking_on) as others:
                    _compare(_outcome(rushlight, scope, lines, others), theirs)
    return AGREED
