"""The suite of fused chains: how each library is given a workload, and made to finish it."""

import functools
import re
from types import SimpleNamespace

import numpy as np
from harness import Suite
from workloads import WORKLOADS, five_steps, mandelbrot

FUNCTIONS = ("tanh", "sqrt", "log", "exp", "amax", "zeros_like")


def namespace(module, **others):
    return SimpleNamespace(**{name: getattr(module, name) for name in FUNCTIONS}, **others)


def torch_namespace(torch):
    return namespace(torch, erf=torch.erf, to_float=torch.Tensor.float, biased={"correction": 0})


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def rushlight(workload, arrays):
    import rushlight

    xp, inputs = torch_namespace(rushlight), [rushlight.tensor(array) for array in arrays]

    def call():
        results = as_tuple(workload.function(xp, *inputs))
        rushlight.evaluate(*results)
        return results

    return call


def eager(workload, arrays, prepare=lambda function: function):
    import torch

    function = prepare(functools.partial(workload.function, torch_namespace(torch)))
    inputs = [torch.tensor(array) for array in arrays]
    return lambda: as_tuple(function(*inputs))


def compiled(workload, arrays):
    import torch

    torch.compiler.reset()
    if workload.function is mandelbrot:  # All 30 steps had not compiled after two minutes.
        advance = torch.compile(five_steps, dynamic=False)
        return eager(workload, arrays, lambda whole: functools.partial(whole, advance=advance))
    return eager(workload, arrays, functools.partial(torch.compile, dynamic=False))


def jitted(workload, arrays):
    import jax
    import jax.numpy as jnp

    xp = namespace(jnp, erf=jax.lax.erf, to_float=lambda x: x.astype(jnp.float32), biased={})
    inputs = [jnp.array(array) for array in arrays]
    if workload.functional is None:
        function = jax.jit(functools.partial(workload.function, xp))
        return lambda: as_tuple(jax.block_until_ready(function(*inputs)))
    step = jax.jit(functools.partial(workload.functional, xp), donate_argnums=range(len(inputs)))

    def call():
        inputs[:] = jax.block_until_ready(step(*inputs))
        return inputs[0], *inputs[2:]

    return call


def numpy(workload, arrays):
    from scipy.special import erf

    np.seterr(all="ignore")
    xp = namespace(np, erf=erf, to_float=lambda x: x.astype(np.float32), biased={})
    return lambda: as_tuple(workload.function(xp, *arrays))


def numexpr(workload, arrays):
    import numexpr

    return workload.numexpr and (lambda: as_tuple(workload.numexpr(numexpr, *arrays)))


LIBRARIES = {
    "Rushlight": rushlight,
    "PyTorch": eager,
    "torch.compile": compiled,
    "jax.jit": jitted,
    "NumPy": numpy,
    "numexpr": numexpr,
}


def calls(library, pattern):
    for workload in WORKLOADS:
        for scale, size in zip(("cache", "memory"), workload.sizes, strict=True):
            case = f"{workload.name}, {scale}"
            if re.search(pattern, case) and (
                call := LIBRARIES[library](workload, workload.inputs(size))
            ):
                yield case, call


SUITE = Suite(tuple(LIBRARIES), calls)
