"""Every public function and method has an example, and the examples are right.

The packaging tests run this file where there is no PyTorch, so it imports no other test module.
"""

import contextlib
import doctest
import importlib
import inspect
import pkgutil
import re

import numpy
import pytest

import rushlight
from rushlight._core.settings import settings

SHARES = 4


def public_modules():
    found = pkgutil.walk_packages(rushlight.__path__, "rushlight.")
    names = [module.name for module in found if "._" not in module.name]
    return [rushlight, *map(importlib.import_module, names)]


def is_function(thing):
    return inspect.isfunction(thing) or type(thing) is type(rushlight.add)  # It may be compiled.


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("rushlight")


def is_override(cls, name):
    """A distribution's or a transform's method has its example in the base class."""
    bases = rushlight.distributions.Distribution, rushlight.distributions.Transform
    bases += (rushlight.distributions.constraints.Constraint,)
    declared = [base for base in bases if hasattr(base, name) or name in base.__annotations__]
    return any(cls is not base and issubclass(cls, base) for base in declared)


def public_things():
    things = {}
    for module in public_modules():
        if module is rushlight.return_types:  # Nobody calls these; the ops' examples show them.
            continue
        for name, thing in vars(module).items():
            if name.startswith("_") or not is_ours(thing):
                continue
            if is_function(thing) or inspect.isclass(thing):
                things.setdefault(thing, f"{module.__name__}.{name}")
            for member_name in dir(thing) if inspect.isclass(thing) else ():
                member = inspect.getattr_static(thing, member_name)
                function = member.fget if isinstance(member, property) else member
                if is_function(function) and is_ours(function) and member_name[0] != "_":
                    if function.__doc__ is None and is_override(thing, member_name):
                        continue
                    things.setdefault(function, f"{name}.{member_name}")
    return [pytest.param(name, thing, id=name) for thing, name in things.items()]


@pytest.mark.parametrize(("name", "thing"), public_things())
def test_example(name, thing):
    text = inspect.getdoc(thing) or ""
    if name.endswith("_") and ">>>" not in text:
        assert re.match(r"Do `\w+` in place", text) or f"`{thing.__name__[:-1]}`" in text, (
            "an in-place form points to the plain one"
        )
        return
    assert not _failures(name, text)


def _failures(name, text):
    scope = {"rushlight": rushlight, "numpy": numpy, "dist": rushlight.distributed}
    example = doctest.DocTestParser().get_doctest(text, scope, name, None, 0)
    assert example.examples, "it has no example"
    report = []
    needs_group = re.search(r">>> .*(\bdist\.|DistributedDataParallel\()", text)
    with group_of_one() if needs_group else contextlib.nullcontext():
        doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, out=report.append)
    return "".join(report)


@contextlib.contextmanager
def group_of_one():
    rushlight.distributed.init_process_group("gloo", rank=0, world_size=1)
    try:
        yield
    finally:
        rushlight.distributed.destroy_process_group()


@pytest.mark.parametrize("share", range(SHARES))
def test_examples_of_ops_hold_when_they_are_replayed(share, request):
    """That would show an op that depends on a global, or has a side effect, and does not say so."""
    things = [each.values for each in public_things() if hasattr(each.values[1], "_entry")]
    examples = [(name, thing.__doc__) for name, thing in things if ">>>" in thing.__doc__]
    settings.change(warm_up=False)
    request.addfinalizer(lambda: settings.change(warm_up=True))
    for name, text in examples[share::SHARES]:
        assert not any(_failures(name, text) for _ in range(3)), name
