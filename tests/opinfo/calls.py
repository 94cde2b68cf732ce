"""Makes the call that OpInfo makes, on either library."""

import functools
import operator
import types

import torch


def _unseeded(function, *args, **kwargs):
    """Stand in for OpInfo's `wrapper_set_seed`, which would start PyTorch's GPUs to seed them."""
    return function(*args, **kwargs)


def counterpart(library, function, name):
    """Return a library's version of one of the callables of the OpInfo with this name.

    OpInfo's own lambdas keep their code, and see `library` where they say `torch`. Anything else
    is a public function or method, and is found in the library where PyTorch has it.
    """
    if isinstance(function, functools.partial):
        inner = counterpart(library, function.func, name)
        return functools.partial(inner, *function.args, **function.keywords)
    if (getattr(function, "__module__", None) or "").startswith("torch.testing."):
        names = {"torch": library, "wrapper_set_seed": _unseeded}
        return types.FunctionType(function.__code__, names, name, function.__defaults__)
    for path in (name, f"Tensor.{name}", f"Tensor.{name}_"):
        if functools.reduce(lambda at, n: getattr(at, n, None), path.split("."), torch) is function:
            return operator.attrgetter(path)(library)
    raise LookupError(f"{function} is not PyTorch's {name}")
