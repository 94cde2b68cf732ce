"""Rushlight's three ideas in one page: defer, fuse and differentiate.

An op only notes what to do. Reading a result turns all the notes below it into one loop. Gradient
rules are written in ops, so a backward pass is deferred and fused like any other work. Here tensors
are vectors of floats and kernels are Python; the real thing adds shapes, views, writes and LLVM.
"""

import math
from functools import cache
from typing import NamedTuple


class Prim(NamedTuple):
    """One of the few operations that touch data. Compare `_prims/`."""

    code: str  # For one element.
    rules: tuple  # Each operand's gradient, from the result's, the result and the operands.


ADD = Prim("{} + {}", (lambda grad, *_: grad, lambda grad, *_: grad))
MUL = Prim("{} * {}", (lambda grad, _, x, y: grad * y, lambda grad, _, x, y: grad * x))
EXP = Prim("math.exp({})", (lambda grad, result, x: grad * result,))
TANH = Prim("math.tanh({})", (lambda grad, result, x: grad * (1 - result * result),))
SUM = Prim("{}", (lambda grad, _, x: Tensor(None, SPREAD, (grad,), len(x)),))
SPREAD = Prim("{}", (lambda grad, *_: grad,))


class Tensor:
    """Numbers that are ready, or a prim and its operands. One number stands for any length."""

    def __init__(self, numbers, prim=None, operands=(), size=None):
        self.numbers, self.prim, self.operands = numbers, prim, operands
        self.size = len(numbers) if size is None else size

    def __len__(self):
        return self.size

    def __add__(self, other):
        return apply(ADD, self, other)

    def __mul__(self, other):
        return apply(MUL, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other):
        return self + -1 * other

    def __rsub__(self, other):
        return -1 * self + other

    def exp(self):
        return apply(EXP, self)

    def tanh(self):
        return apply(TANH, self)

    def sum(self):
        return Tensor(None, SUM, (self,), 1)

    def tolist(self):
        evaluate(self)
        return self.numbers


def apply(prim, *operands):
    """Defer: note the op, and compute nothing. Compare `_lazy/record.py`."""
    tensors = tuple(each if isinstance(each, Tensor) else Tensor([each]) for each in operands)
    size = max(map(len, tensors))
    if any(len(each) not in (1, size) for each in tensors):
        raise ValueError(f"the lengths {[*map(len, tensors)]} do not broadcast")
    return Tensor(None, prim, tensors, size)


def operands_first(root, is_end):
    """List a tensor and all below it, down to the ends, with no recursion."""
    order, stack = {}, [root]
    while stack:
        below = () if is_end(stack[-1]) else stack[-1].operands
        if waiting := [each for each in below if each not in order]:
            stack += waiting
        else:
            order[stack.pop()] = None
    return list(order)


def evaluate(root):
    """Run what is pending. A sum ends a kernel, since its readers need all of it."""
    for tensor in operands_first(root, is_ready):
        if not is_ready(tensor) and (tensor.prim is SUM or tensor is root):
            run_kernel(tensor)


def is_ready(tensor):
    return tensor.numbers is not None


def run_kernel(root):
    """Fuse: one loop loads the ready operands, and keeps every step between in a variable.

    Sizes and numbers are arguments, so they compile nothing new. Compare `_schedule/`.
    """
    order = operands_first(root, is_ready)
    names, inputs, lines = {tensor: f"v{n}" for n, tensor in enumerate(order)}, [], []
    for tensor in order:
        if is_ready(tensor):
            code = f"inputs[{len(inputs)}][{'i' if len(tensor) > 1 else 0}]"
            inputs.append(tensor.numbers)
        else:
            code = tensor.prim.code.format(*[names[each] for each in tensor.operands])
        lines.append(f"{names[tensor]} = {code}")
    lines.append(f"out[0] += {names[root]}" if root.prim is SUM else f"out[i] = {names[root]}")
    out, rounds = [0.0] * len(root), len(root.operands[0] if root.prim is SUM else root)
    compiled(tuple(lines))(inputs, out, rounds)
    root.numbers = out


@cache
def compiled(lines):
    """Compare `_kernel/loops.py` and `_backends/`."""
    head, scope = "def kernel(inputs, out, rounds):\n    for i in range(rounds):", {"math": math}
    exec("\n        ".join([head, *lines]), scope)
    return scope["kernel"]


def grad(result, *inputs):
    """Differentiate: apply each prim's rules, from the result down. Compare `_autograd/engine.py`.

    This only notes more ops, so its results fuse, and can be differentiated again.
    """
    if len(result) != 1:
        raise ValueError(f"the result must be one number, but it has {len(result)}")
    grads = {result: Tensor([1.0])}
    for tensor in reversed(operands_first(result, lambda each: each.prim is None)):
        for operand, rule in zip(
            tensor.operands, tensor.prim.rules if tensor.prim else (), strict=True
        ):
            part = rule(grads[tensor], tensor, *tensor.operands)
            part = part.sum() if len(part) > len(operand) else part
            grads[operand] = grads[operand] + part if operand in grads else part
    return [grads[each] for each in inputs]


def main():
    xs = [n / 50 - 1 for n in range(101)]
    x, wanted = Tensor(xs), Tensor([math.tanh(2 * each - 0.5) for each in xs])
    weight = bias = 0.0
    for _ in range(300):
        w, b = Tensor([weight]), Tensor([bias])
        error = (x * w + b).tanh() - wanted
        of_w, of_b = grad((error * error).sum(), w, b)
        weight, bias = weight - 0.02 * of_w.tolist()[0], bias - 0.02 * of_b.tolist()[0]
    hits, misses, *_ = compiled.cache_info()
    print(f"weight {weight:.2f}, bias {bias:.2f}: {hits + misses} kernels run, {misses} compiled")


if __name__ == "__main__":
    main()
