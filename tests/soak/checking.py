"""Runs a program twice, and raises `Fault` if anything is wrong.

First it runs with fusion off, line by line beside PyTorch. After each line PyTorch's tensors take
our values, so that roundings never add up. Then it runs deferred, and must give the same bits.
Without `warm_up`, it is rehearsed on other data before that, so that its ops are all replays.
A line marked `refused` must raise PyTorch's class of error both times, and change nothing.
One marked `muddled` may have several faults, so it may raise the class of any.
"""

import contextlib
import functools
import importlib
import re
import warnings
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch

import rushlight
from rushlight._backends.cpu import launch
from rushlight._core.settings import settings
from soak.company import company
from soak.comparing import disagreement, is_moderate, largest_finite, slack_for
from soak.guards import allocator
from soak.scopes import Unsuitable, elements, our_scope, overwrite, their_scope, their_tensor
from soak.subclasses import their_class
from support import changed, checked_resizing

REFUSALS = (
    ArithmeticError, AssertionError, BufferError, IndexError, NameError, RuntimeError, TypeError,
    ValueError,
)  # fmt: skip
_NAME = re.compile(r"\b[tar]\d+\b")
_ADDING = re.compile(r" [-+]=? |add|sub[(_t]")
# Rushlight has ops for some types that PyTorch leaves out, as `docs/differences.md` says.
_MORE_TYPES = re.compile(
    r"UInt|for 'Bool|support bool|isin\(\): Bool|nansum on CPU|round_vml|max_pool1d_impl"
    r"|expected scalar type Long but found (Byte|Char|Short|Int)"
)
_REHEARSED_SEEDS = 1001, 1002  # One to trace the ops, and one to make sequences of the traces.
_MOST_KEPT_KERNELS = 4096
# With these, moderate programs meet the chunks, tiles and bounds that only huge ones would.
_LOW_LIMITS = {
    "_schedule.stages": {"TASK_WORK": 32},
    "_schedule.freeze": {"TASK_WORK": 32},
    "_lazy.bounds": {"MOST_PENDING_STEPS": 8, "PIECE": 3, "MOST_HELD_BYTES": 16 << 10},
    "_lazy.evaluate": {"MOST_HELD_BYTES": 16 << 10},
    "_lazy.execution": {"_BETWEEN_SWEEPS": 8 << 10},
}


class Fault(Exception):
    """Its first argument is the kind of fault, which shrinking keeps."""


class Controls(NamedTuple):
    small: int = 16384
    threads: int = 1
    fusing: bool = False  # Inside `rushlight.fuse`.
    low_limits: bool = False
    guard_at_end: bool = True
    warm_up: bool = True
    earlier_sizes: tuple = ()  # The program first runs at each of these, and so leaves formulas.
    taking_turns: bool = False  # `company.py` explains these two.
    looking_on: bool = False


class Line(NamedTuple):
    text: str
    code: object
    closeness: str
    made: str | None  # The name that it assigns, if that is all that it does.
    operands: tuple[str, ...]


@functools.lru_cache(maxsize=1 << 10)
def _parse(text):
    statement, _, closeness = text.partition("  # ")
    made = re.fullmatch(r"([tr]\d+) = (?!f\d)([^;]*)", statement)
    # In `a1 = ...; t2 = lib.from_numpy(a1)`, neither name has to exist beforehand.
    new = re.findall(r"(?:^|; )(\w+) = (?!\1\b)", statement) if not made else []
    named = _NAME.findall(made[2] if made else statement)
    operands = tuple(dict.fromkeys(name for name in named if name not in new))
    code = compile(statement, "<program>", "exec")
    return Line(text, code, closeness or "exact", made and made[1], operands)


def _variables(scope):
    return [name for name in scope if name[1:].isdigit() and name[0] in "tar"]


def _steps_agree(ours, theirs):
    steps = zip(ours.shape, ours.stride(), theirs.stride(), strict=True)
    return all(size == 1 or first == second for size, first, second in steps)


def _has_finite_parts(array):
    """In PyTorch's complex sums, a part that is not finite makes the other NaN."""
    return array.dtype.kind != "c" or np.isfinite(array).all()


def _execute(line, scope, how):
    try:
        exec(line.code, scope)
    except Exception as error:
        raise Fault(f"{type(error).__name__} {how}", line.text, str(error)) from error


def refusal_of(code, scope):
    """Return what PyTorch raises, if anything. It may write to the scope's tensors meanwhile."""
    aliases = {name: scope[name].detach() for name in _variables(scope) if name[0] == "t"}
    try:
        exec(code, scope | aliases)  # An alias can be resized, and no harm done.
    except REFUSALS as error:
        return None if isinstance(error, Unsuitable) else error.with_traceback(None)
    return None


def _expect_refusal(line, scope, theirs):
    expected = REFUSALS if line.closeness == "muddled" else type(theirs)
    expected = rushlight.linalg.LinAlgError if expected is torch.linalg.LinAlgError else expected
    try:
        exec(line.code, scope)
    except expected:
        return
    except Exception as error:
        kind = f"{type(error).__name__} in place of {type(theirs).__name__}"
        raise Fault(kind, line.text, str(error), str(theirs)) from error
    raise Fault(f"no {type(theirs).__name__}", line.text, str(theirs))


class Lockstep:
    """Runs lines under both libraries. It keeps the valid ones, and what each `read` saw."""

    def __init__(self):
        self.theirs, self.ours = their_scope(), our_scope(repeats=False)
        self.lines, self.seen, self.slacks, self.refusals = [], [], {}, {}
        self.ours["read"] = lambda thing: self.seen.append(elements(thing).copy())

    def run(self, line):
        if not all(name in self.theirs for name in line.operands):
            return
        if line.text.startswith(("del ", "read(", "evaluate(")):
            exec(line.code, self.theirs)
            _execute(line, self.ours, "with fusion off")
            self.lines.append(line)
            return
        if line.closeness in ("refused", "muddled"):
            self._refuse(line)
            return
        closeness, slack = self._closeness(line)
        if closeness is None:
            return
        decodes = any(getattr(self.ours[name], "is_quantized", False) for name in line.operands)
        before = None if line.made else self.theirs.copy()
        try:
            exec(line.code, self.theirs)
        except REFUSALS as error:
            if line.made and "not implemented for 'UInt" in str(error):
                self._run_alone(line)
            elif before:  # Part of the line may have run.
                self.theirs = before
                self._restore()
            return
        _execute(line, self.ours, "with fusion off")
        self.lines.append(line)
        if line.closeness == "summed":
            self.slacks[line.made] = slack
        if line.made and decodes:
            self._follow_decoding(line.made)
        for name in [line.made] if line.made else _variables(self.theirs):
            self._compare(name, line, closeness, slack)

    def _restore(self):
        for name in _variables(self.theirs):
            overwrite(self.theirs[name], elements(self.ours[name]))

    def _refuse(self, line):
        if not all(self.theirs[name].numel() and self.theirs[name].ndim for name in line.operands):
            return  # The line may have a second fault, and either could be reported.
        theirs = refusal_of(line.code, self.theirs)
        self._restore()
        if theirs is None or _MORE_TYPES.search(str(theirs)):
            return
        if "last_too_large" in line.text and "shape mismatch" in str(theirs):
            return  # At these sizes it has that fault too.
        _expect_refusal(line, self.ours, theirs)
        self.lines.append(line)
        self.refusals[len(self.lines)] = theirs
        for name in _variables(self.theirs):
            self._compare(name, line, "exact", 0)

    def _closeness(self, line):
        if line.closeness == "quantized":
            twins = self.theirs["twins"].storages.values()
            return "quantized", max(largest_finite(elements(each)) for each in twins)
        operands = [elements(self.theirs[name]) for name in line.operands]
        if _ADDING.search(line.text) and not all(map(_has_finite_parts, operands)):
            return (None if line.closeness == "summed" else "unchecked"), 0
        if line.closeness in ("exact", "equal", "unchecked"):
            return line.closeness, 0
        is_complex = any(each.dtype.kind == "c" for each in operands)
        if line.closeness != "close" or is_complex:
            finite = is_complex or line.closeness == "near"
            if not all(is_moderate(each, finite=finite) for each in operands):
                return (None if line.closeness == "summed" else "unchecked"), 0
        return line.closeness, slack_for(line.closeness, operands)

    def _run_alone(self, line):
        """PyTorch lacks most ops on wide unsigned types, so only our two runs can be compared."""
        with contextlib.suppress(RuntimeError, IndexError, ValueError):
            exec(line.code, self.ours)
            self.lines.append(line)
            self._restride(line.made, their_tensor(elements(self.ours[line.made])))

    def _follow_decoding(self, name):
        """Only views and some clones stay quantized, where PyTorch's floats may be shared."""
        ours, theirs, twins = self.ours[name], self.theirs[name], self.theirs["twins"]
        if ours.is_quantized and not twins.has(theirs):
            twins.add(theirs)
        elif twins.has(theirs) and not ours.is_quantized:
            self._restride(name, theirs)

    def _restride(self, name, values):
        ours = self.ours[name]
        self.theirs[name] = torch.empty_strided(ours.shape, ours.stride(), dtype=values.dtype)
        elements(self.theirs[name])[...] = elements(values)
        self.theirs[name] = self.theirs[name].as_subclass(their_class(ours))

    def _compare(self, name, line, closeness, slack):
        ours, theirs = self.ours[name], self.theirs[name]
        actual, expected = elements(ours), elements(theirs)
        if found := disagreement(actual, expected, closeness, slack):
            raise Fault("differs from PyTorch", line.text, f"{name}: {found}")
        if name[0] == "t" and type(theirs) is not their_class(ours):
            classes = f"{type(ours).__name__} beside {type(theirs).__name__}"
            raise Fault("the class differs from PyTorch's", line.text, f"{name}: {classes}")
        if name[0] == "t" and ours.stride() != theirs.stride() and ours.numel():
            if not _steps_agree(ours, theirs):
                strides = f"{ours.stride()} should be {theirs.stride()} for {tuple(ours.shape)}"
                raise Fault("strides differ from PyTorch's", line.text, f"{name}: {strides}")
            if min(ours.stride()) >= 0:  # A stride that is never taken can still order a result's.
                theirs.as_strided_(ours.shape, ours.stride())
        if closeness != "exact":
            overwrite(theirs, actual)


def kernels_kept():
    """Keep machine code when settings change. It depends on a recipe and a machine alone."""
    build, kept = launch.Kernel, functools.lru_cache(_MOST_KEPT_KERNELS)(launch.Kernel)

    def kernel(recipes, machine, stop=None):
        return kept(recipes, machine) if stop is None else build(recipes, machine, stop)

    return mock.patch.object(launch, "Kernel", kernel)


@contextlib.contextmanager
def _applied(controls):
    with contextlib.ExitStack() as stack:
        for module, limits in _LOW_LIMITS.items() if controls.low_limits else ():
            module = importlib.import_module(f"rushlight.{module}")
            stack.enter_context(mock.patch.multiple(module, **limits))
        wanted = {name: getattr(controls, name) for name in ("small", "threads", "warm_up")}
        if controls.low_limits or any(getattr(settings, n) != wanted[n] for n in wanted):
            stack.enter_context(changed(**wanted))
        if controls.earlier_sizes:
            stack.enter_context(checked_resizing())
        yield


def _rehearse(lines, **changes):
    """Run what is valid with other sizes or data. Only its plans are checked."""
    scope = our_scope(repeats=False) | {"read": elements}
    for line in lines:
        try:
            exec(line.code, scope)
        except AssertionError as error:
            raise Fault("a formula gives another plan", line.text) from error
        except REFUSALS:
            continue
        if line.text.startswith("A, B, C"):
            scope.update(changes)


def _run_deferred(eager, fusing, others):
    scope, seen, read = our_scope(repeats=True), iter(eager.seen), []
    scope["read"] = read.append
    with contextlib.ExitStack() as block:
        for number, line in enumerate(eager.lines, 1):
            if not fusing or re.search(r"(^|; )a\d+\[|read\(a|tensor\(a", line.text):
                block.close()  # Outside code must wait for the block's end.
            else:
                block.enter_context(rushlight.fuse())
            if number in eager.refusals:
                others.run(line.text, scope, _expect_refusal, line, scope, eager.refusals[number])
                continue
            others.run(line.text, scope, _execute, line, scope, "when deferred")
            if read:
                (name,) = line.operands
                closeness = "summed" if name[0] == "r" else "exact"
                expected, slack = next(seen), eager.slacks.get(name, 0)
                for actual in others.readings(read.pop()):
                    if found := disagreement(actual, expected, closeness, slack):
                        raise Fault("differs from fusion off", line.text, found)
                del actual


def check(text, **controls):
    """Check a program, leaving out the lines that PyTorch refuses. Return the lines that ran."""
    controls, eager = Controls(**controls), Lockstep()
    allocator.at_end = controls.guard_at_end
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        rushlight.manual_seed(0)
        # No cache depends on this setting, and `changed` would empty them all.
        was_fusing, settings.fuse = settings.fuse, False
        try:
            for line in text.strip().splitlines():
                eager.run(_parse(line))
        finally:
            settings.fuse = was_fusing
        with _applied(controls):
            for sizes in controls.earlier_sizes:
                _rehearse(eager.lines, **dict(zip("ABC", sizes, strict=True)))
            for seed in () if controls.warm_up else _REHEARSED_SEEDS:
                _rehearse(eager.lines, S=seed)
            rushlight.manual_seed(0)
            with company(controls.taking_turns, controls.looking_on) as others:
                _run_deferred(eager, controls.fusing, others)
    return [line.text for line in eager.lines]
