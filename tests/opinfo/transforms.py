"""Checks forward mode and `vmap` on PyTorch's OpInfo samples.

    python tests/opinfo/transforms.py add linalg.svd    # with the options of `gradients.py`

Forward mode is compared with PyTorch, and `vmap` with a loop over the batch. Where we refuse a
case, PyTorch's own `vmap` must too. Every case is counted: it agrees, it is listed, or it fails.
A file in `families/` may define TRANSFORM_EXCEPTIONS, as it does EXCEPTIONS.
"""

import contextlib
import copy
import re
import sys
import warnings
import zlib
from functools import partial
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

import rushlight
from opinfo import driver, gradients
from opinfo.driver import NoAnswerError
from opinfo.modes import DOUBLES, REFUSALS, VALUES, Mode, compare_tensors, with_gaps
from opinfo.trials import Trial, as_torch, is_inexact
from support import PATHS, changed

_BATCH = 3
_IN_REVERSE = "values, against PyTorch's reverse mode, which its forward mode differs from"
_SHARES = {"default": 6, "warm": 1, "kernels": 1, "gpu": 1}  # Cases of each op, for the suite.


def _replaced(thing, stand_ins):
    if isinstance(thing, dict):
        return {key: _replaced(value, stand_ins) for key, value in thing.items()}
    if type(thing) in (list, tuple):
        return type(thing)(_replaced(each, stand_ins) for each in thing)
    return stand_ins.get(id(thing), thing)


def _function(trial, varied, form="function"):
    """Return the op as a function of some of its tensors. It draws the same numbers each time."""

    def function(*tensors):
        own = copy.copy(trial)
        stand_ins = dict(zip(map(id, varied), tensors, strict=True))
        own.args, own.kwargs = _replaced([trial.args, trial.kwargs], stand_ins)
        trial.library.default_generator.manual_seed(0)
        return tuple(own.call(form))

    return function


def _inexact(function):
    return lambda *args: tuple(each for each in function(*args) if is_inexact(each))


def _noises(trial, tensors, seed):
    with torch._C._DisableFuncTorch():
        return tuple(trial.noise(each, seed + n) for n, each in enumerate(tensors))


def _pulled(trial, function):
    """Return the function that gives a function's gradients, for some fixed cotangents."""

    def pulled(*args):
        outputs, pull = trial.library.func.vjp(function, *args)
        return pull(_noises(trial, outputs, 100))

    return pulled


def _pushed(trial, function):
    return lambda *args: trial.library.func.jvp(function, args, _noises(trial, args, 200))[1]


def _pushed_in_reverse(trial, function):
    """Do `_pushed` by two backward passes."""

    def pushed(*args):
        outputs, pull = trial.library.func.vjp(function, *args)
        anywhere = _noises(trial, outputs, 300)  # It is linear. At zero, PyTorch can give NaN.
        return trial.library.func.vjp(pull, anywhere)[1](_noises(trial, args, 200))[0]

    return pushed


def _derivatives(library, case, transforms, arrange=None, form="function"):
    trial = Trial(library, case, arrange)
    for leaf in trial.leaves:
        leaf.requires_grad_(False)
    function = _inexact(_function(trial, trial.leaves, form))
    for transform in transforms:
        function = transform(trial, function)
    return function(*trial.leaves)


def _is_differentiable(case):
    trial = Trial(torch, case)
    return case.info.supports_autograd and any(each.requires_grad for each in trial.call())


def _forward(*transforms, arrange=None, form="function"):
    """Compare with PyTorch's forward mode or, where it has none, with its reverse mode."""

    def check(case):
        if not _is_differentiable(case) or (form == "in place" and not _can_be_in_place(case)):
            return None
        try:
            try:
                reference = _derivatives(torch, case, transforms, arrange)
            except RuntimeError:
                in_reverse = [_pushed_in_reverse if t is _pushed else t for t in transforms]
                reference = _derivatives(torch, case, in_reverse, arrange)
        except RuntimeError as error:
            raise NoAnswerError(f"PyTorch's derivative fails: {error}") from None
        ours = _derivatives(rushlight, case, transforms, arrange, form)
        try:
            return compare_tensors(case, ours, reference)
        except AssertionError as error:
            in_reverse = [_pushed_in_reverse if t is _pushed else t for t in transforms]
            # Second derivatives are symmetric, so the two transforms can change places.
            for others in in_reverse, in_reverse[::-1]:
                with contextlib.suppress(AssertionError, RuntimeError):
                    compare_tensors(case, ours, _derivatives(torch, case, others))
                    return _IN_REVERSE
            raise error from None

    return check


def _can_be_in_place(case):
    target = case.sample.input
    if case.info.inplace_variant is None or not isinstance(target, torch.Tensor):
        return False
    results = Trial(torch, case, active=[]).call()
    return [(each.shape, each.dtype) for each in results] == [(target.shape, target.dtype)]


def _batch_of(library, case):
    """Return a trial, and for each of its tensors a list of it and those of other samples."""
    trial = Trial(library, case, active=[])
    others = [Trial(library, other, active=[]).inputs for other in case.others]

    def traits(tensors):
        return [(each.shape, each.dtype) for each in tensors]

    if case.sample.kwargs.get("sorter") is not None:  # It sorts only its own sample.
        others = [trial.inputs] * len(others)
    rows = [each if traits(each) == traits(trial.inputs) else trial.inputs for each in others]
    return trial, list(zip(trial.inputs, *rows, strict=True))


def _sample(batch, dim, number):
    return batch.select(dim, number).contiguous().clone()


def _in_turn(library, function, dims):
    """Do `vmap` by a loop."""

    def looped(*args):
        pairs = list(zip(args, dims, strict=True))
        size = next(each.shape[dim] for each, dim in pairs if dim is not None)
        rows = [
            function(*[each if dim is None else _sample(each, dim, n) for each, dim in pairs])
            for n in range(size)
        ]
        return tuple(library.stack(each) for each in zip(*rows, strict=True))

    return looped


def _vmap(library, function, dims):
    return library.vmap(function, dims, randomness="same")


def _patterns(case, count):
    """Yield each level's `in_dims`, innermost first: for all the tensors, one, and one apart."""
    yield [(0,) * count]
    if "as_strided" in case.info.name:  # It depends on how the samples lie in memory.
        return
    turn = zlib.crc32(str(case).encode())
    one = tuple(-1 if n == turn % count else None for n in range(count))
    yield [one]
    rest = tuple(0 if dim is None or count == 1 else None for dim in one)
    yield [rest, one] if turn // count % 2 else [one, rest]


def _batched(case, levels, inside, outside, form, library, mapper):
    trial, columns = _batch_of(library, case)
    args = []
    for number, column in enumerate(columns):
        for dim in (dims[number] for dims in levels if dims[number] is not None):
            column = [library.stack(column[n:] + column[:n], dim) for n in range(_BATCH)]
        args.append(column[0])
    function = _function(trial, trial.inputs, form)
    given = Trial(torch, case)
    active = [n for n, each in enumerate(given.inputs) if each.requires_grad]

    def by_active(transform, function):
        def transformed(*args):
            def of_active(*some):
                own = dict(zip(active, some, strict=True))
                return function(*[own.get(n, each) for n, each in enumerate(args)])

            return transform(trial, _inexact(of_active))(*[args[n] for n in active])

        return function if transform is None else transformed

    function = by_active(inside, function)
    for dims in levels:
        function = mapper(library, function, dims)
    return by_active(outside, function)(*args)


def _compare_batches(case, ours, reference):
    for mine, wanted in zip(map(as_torch, ours), map(as_torch, reference), strict=True):
        if "empty" in case.info.name:
            mine, wanted = torch.zeros_like(mine), torch.zeros_like(wanted)
        tolerance = driver.tolerance(case.info, case.dtype, wanted.dtype)
        torch.testing.assert_close(mine, wanted, equal_nan=True, **tolerance)


def _fails(run, library, mapper):
    try:
        run(library, mapper)
    except (RuntimeError, IndexError, ValueError):
        return True
    return False


def _against_a_loop(case, run):
    try:
        reference = run(rushlight, _in_turn)
    except NotImplementedError as error:
        raise NoAnswerError(f"the loop fails: {error}") from None
    except (RuntimeError, IndexError, ValueError) as error:
        assert _fails(run, rushlight, _vmap), f"only the loop fails: {error}"
        return REFUSALS
    if not reference:
        return None
    try:
        ours = run(rushlight, _vmap)
    except RuntimeError as error:
        if re.search("vmap: |the last stride must be 1", str(error)) and _fails(run, torch, _vmap):
            return REFUSALS
        raise
    _compare_batches(case, ours, reference)
    return VALUES


def _mapped(inside=None, outside=None, form="function"):
    """Compare `vmap` with a loop, perhaps with a derivative `inside` or `outside` it."""

    def check(case):
        count, compared = len(Trial(torch, case, active=[]).inputs), set()
        if (inside or outside) and not _is_differentiable(case):
            return None
        if not count or (form == "in place" and not _can_be_in_place(case)):
            return None
        for levels in _patterns(case, count):
            if form != "in place" or all(dims[0] is not None for dims in levels):
                run = partial(_batched, case, levels, inside, outside, form)
                compared.add(_against_a_loop(case, run))
        return VALUES if VALUES in compared else REFUSALS if REFUSALS in compared else None

    return check


_MAPPED_TYPES = (torch.float32, torch.complex128, torch.float16, torch.int64, torch.bool)

MODES = {
    "forward": Mode(_forward(_pushed)),
    "forward in place": Mode(_forward(_pushed, form="in place")),
    "forward strided": Mode(_forward(_pushed, arrange=with_gaps)),
    "forward of reverse": Mode(_forward(_pulled, _pushed)),
    "reverse of forward": Mode(_forward(_pushed, _pulled)),
    "vmap": Mode(_mapped(), _MAPPED_TYPES),
    "vmap in place": Mode(_mapped(form="in place"), (torch.float64,)),
    "vmap of reverse": Mode(_mapped(inside=_pulled)),
    "vmap of forward": Mode(_mapped(inside=_pushed), (torch.float64,)),
    "reverse of vmap": Mode(_mapped(outside=_pulled), (torch.float64,)),
}

_SIZED_BY_DATA = ("argwhere", "bincount", "repeat_interleave", "linalg.lstsq", "unique")

EXCEPTIONS = [
    *gradients.listed("TRANSFORM_EXCEPTIONS"),
    (
        None,
        "the result's shape depends on data; PyTorch loops, and fails unless the shapes agree",
        lambda case, text: case.info.name.startswith(_SIZED_BY_DATA) and "vmap: " in text,
    ),
    (
        None,
        "a histogram reads its range from the data, unless it is given one; PyTorch loops",
        lambda case, text: case.info.name.startswith("hist") and "cannot be read" in text,
    ),
    (
        None,
        "a batched tensor cannot be resized",
        lambda case, text: case.info.name.startswith("resize") and "no memory of its own" in text,
    ),
]
UNCOMPARED = [
    (
        None,
        "PyTorch's transforms fail on it",
        lambda case, text: "PyTorch's derivative fails" in text,
    ),
]


def cases(info, modes):
    """Yield an op's cases. Each has `others`, with other data, to fill a batch."""
    supported = info.supported_dtypes("cpu") or info.supported_dtypes("cuda")
    derived = info.supported_backward_dtypes("cpu") if info.supports_autograd else ()
    for dtype in (each for each in dict.fromkeys(DOUBLES + _MAPPED_TYPES) if each in supported):
        chosen = [mode for mode in modes if dtype in MODES[mode].dtypes]
        chosen = [mode for mode in chosen if dtype in derived or mode in ("vmap", "vmap in place")]
        lists = [gradients.samples(info, dtype, n, dtype in derived) for n in range(_BATCH)]
        for samples in zip(*lists, strict=False) if chosen else ():
            for mode in chosen:
                case, *others = (driver.Case(info, dtype, sample, mode) for sample in samples)
                case.others = others
                yield case


class Outcome(driver.Outcome):
    exceptions, without_answer = EXCEPTIONS, UNCOMPARED

    @staticmethod
    def run(case):
        given = driver.tensors_in([case.sample.input, case.sample.args, case.sample.kwargs])
        is_dense = all(each.layout is torch.strided for each in given)
        return MODES[case.form].check(case) if is_dense else None


def run_op(name, path="default", *, everything=False, modes=MODES):
    """See `gradients.run_op`. On the path "warm", each case runs again from its traces."""
    outcome = Outcome()
    with warnings.catch_warnings(action="ignore"), changed(**PATHS.get(path, {})):
        for info in driver.database()[name]:
            chosen = list(cases(info, modes))
            for case in chosen if everything else gradients.share_of(info, chosen, _SHARES[path]):
                for _ in range(2 if path == "warm" else 1):
                    outcome.count(case)
    del outcome.agreed[None]
    return outcome


if __name__ == "__main__":
    sys.exit(gradients.main(__doc__, MODES, run_op))
