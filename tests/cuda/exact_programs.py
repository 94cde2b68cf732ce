"""Random programs that run just once, on a simulated GPU.

A program is grown one line at a time under PyTorch, which says whether the line is valid. Its ops
are exact ones, so Rushlight must give the same bits. (Which zero is the extreme of 0.0 and -0.0 is
not defined, so extremes have 0 added.)
"""

import random
from types import SimpleNamespace

import numpy as np
import torch

import rushlight
from cuda.simulated_runtime import Runtime
from support import same

DTYPES = ["float32"] * 4 + ["float64", "int32", "int64", "uint8", "int16", "float16", "bfloat16"]
SMALL_SIZES = [1, 2, 3, 4, 5, 6, 8, 12]
LARGE_SIZES = [1, 2, 3, 4, 7, 16, 17, 33, 48, 64, 130, 257, 600]


class Writer:
    """Proposes the next line of a program, given the tensors that exist."""

    def __init__(self, seed, sizes, most_elements):
        self.random = random.Random(seed)
        self.sizes = self.random.sample(sizes, 3)
        self.most_elements = most_elements
        self.scope = {"lib": torch, "np": np, "copied": torch.clone, "shared": torch.Tensor.numpy}
        self.made = 0

    def names(self, kind=torch.Tensor):
        return [name for name, thing in self.scope.items() if isinstance(thing, kind)]

    def pick(self):
        names = self.names()
        return self.random.choice(names[-3:] if self.random.random() < 0.6 else names)

    def fresh(self):
        self.made += 1
        return self.pick() if self.made > 3 and self.random.random() < 0.25 else f"t{self.made}"

    def source(self):
        choice = self.random.choice
        shape = [choice(self.sizes) for _ in range(choice([1, 2, 2, 2, 3, 3]))]
        while np.prod(shape) > self.most_elements:
            shape.pop()
        data = f"np.random.default_rng({self.made}).integers(-9, 10, {shape})"
        dtype = choice(DTYPES)
        if self.random.random() < 0.2:
            name = f"t{self.made + 1000}"
            return f"{name} = lib.tensor({data} * 0.5); a{self.made} = shared({name})"
        if self.random.random() < 0.2:
            return (
                f"{self.fresh()} = lib.arange({np.prod(shape)}).view({shape}).to(lib.{dtype}) % 5"
            )
        return f"{self.fresh()} = lib.tensor({data}).to(lib.{dtype})"

    def key(self, shape):
        def part(size):
            low = self.random.randrange(max(size, 1))
            steps = [f"::{self.random.randint(2, 5)}", f"{low}:", f":{low + 1}", f"{low}"]
            return self.random.choice([":", ":", "1:", ":-1", *steps])

        return "[" + "".join(part(size) + ", " for size in shape) + "...]"

    def view(self, name):
        tensor, choice = self.scope[name], self.random.choice
        dim = self.random.randrange(max(tensor.ndim, 1))
        order = self.random.sample(range(tensor.ndim), tensor.ndim)
        return name + choice([
            self.key(tensor.shape),
            self.key(tensor.shape),
            f".permute({order})",
            f".unsqueeze({dim})",
            ".reshape(-1)",
            f".reshape(-1, {choice(self.sizes)})",
            f".unflatten({dim}, (-1, {choice([2, 3, 4, 8])}))",
            f".unsqueeze(0).expand({choice([2, 3, 5])}, *{name}.shape)",
            f".unfold({dim}, {choice([2, 3, 5])}, {choice([1, 2])})",
            ".diagonal()",
        ])  # fmt: skip

    def operand(self, name):
        """Return something that is likely to broadcast against a tensor."""
        tensor, choice = self.scope[name], self.random.choice
        dim = self.random.randrange(max(tensor.ndim, 1))
        alike = [other for other in self.names() if self.scope[other].shape == tensor.shape]
        reductions = [
            f"({name}.amax({dim}, True) + 0)",
            f"{name}.long().sum({dim}, True).to({name}.dtype)",
        ]
        views = [f"{name}.flip({dim})", f"{name}.narrow({dim}, 0, 1)", f"{name}.mT"]
        other = choice([choice(alike), choice(alike), self.pick(), "2", "3", *reductions, *views])
        return other if other.isdigit() else f"{other}.to({name}.dtype)"

    def expression(self, name):
        tensor, choice = self.scope[name], self.random.choice
        dim, other = self.random.randrange(max(tensor.ndim, 1)), self.operand(name)
        size = tensor.shape[dim] if tensor.ndim else 1
        indices = f"lib.tensor(np.random.default_rng(1).integers(0, {size}, {choice(self.sizes)}))"
        dims = self.random.sample(range(tensor.ndim), self.random.randint(0, tensor.ndim))
        return choice([
            f"{name} + {other}", f"{name} - {other}", f"{name} * {other}",
            f"{name} * {other} - {name}",
            f"({name} + 1) * ({name} - {other}) + {name} * 3",
            f"lib.where({name} > {other}, {name}, {other})",
            f"({name}.float() / 3).abs() / 7",
            f"{name}.float().nan_to_num().clamp(-99, 99).int()",
            f"{name}.to(lib.{choice(['float32', 'float64', 'float16'])})",
            f"{name}.clone()", f"{name}.contiguous()", f"{name}.flip({dim})",
            f"{name}.roll(1, {dim})",
            f"({name} > 0).sum({dims}, keepdim={choice([True, False])})",
            f"({name} > 1).float().sum({dims})",
            f"({name} - {name}.amax({dims}, True) == 0).sum({dims}, True) + ({name} > 0)",
            f"({name}.float() / 3 / 7 - ({name}.float() / 3 / 7).amin({dim}, True)).abs()",
            f"{name}.amin({dims}) + 0", f"{name}.argmax({dim})", f"{name}.argmin()",
            f"lib.cat([{name}, {name} + 1], {dim})",
            f"lib.stack([{name} * 2, {name}, {name} - {other}], {choice([0, -1])})",
            f"{name}.index_select({dim}, {indices})",
            f"({name} > 1).float() @ ({name} < 4).float().mT + 1",
            f"({name} > 1).float().mT @ ({name} < 4).float()",
            f"({name}[..., None] - {name}[..., None, :40]).abs().amax(-1)",
        ])  # fmt: skip

    def write(self, name):
        tensor, choice = self.scope[name], self.random.choice
        if torch._debug_has_internal_overlap(tensor) and not distinct(tensor):
            return "pass"
        other, key = self.operand(name), self.key(tensor.shape)
        value = other if other.isdigit() else f"copied({other})"
        return choice([
            f"{name} += {value}", f"{name}.mul_({value})", f"{name}.sub_({value})",
            f"{name}{key} = 7", f"{name}{key} *= 2", f"{name}.zero_()",
            f"{name}{key} = copied(({name} + {other}){key})",
            f"{name}[1:] = copied({name}[:-1])", f"{name}[:-1] += copied({name}[1:] * 2)",
            f"{name}[{name} > 2] = 1", f"{name}[[0, -1]] = 4",
            f"{name}.copy_(copied({name} - {other}))",
        ])  # fmt: skip

    def line(self):
        if len(self.names()) < 2 or self.random.random() < 0.06:
            return self.source()
        name, roll = self.pick(), self.random.random()
        if roll < 0.2:
            return f"{self.fresh()} = {self.view(name)}"
        if roll < 0.65:
            return f"{self.fresh()} = {self.expression(name)}"
        if roll < 0.82:
            return self.write(name)
        if roll < 0.85:
            return f"a{self.made} = shared({name})"
        if roll < 0.89 and (arrays := self.names(np.ndarray)):
            array = self.random.choice(arrays)
            return self.random.choice([f"{array}[:1] = 5", f"{array}[...] = 1", f"del {array}"])
        return f"del {name}" if roll < 0.95 else f"# read {name}"


def distinct(tensor):
    span = 1 + sum(
        (size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True)
    )
    offsets = torch.arange(max(span, 0)).as_strided(tensor.shape, tensor.stride())
    return offsets.unique().numel() == tensor.numel()


def shared(tensor):
    """Return an array over a tensor's memory, which in the simulation is the host's."""
    fields = tensor.__cuda_array_interface__
    return np.asarray(SimpleNamespace(__array_interface__=fields, owner=tensor.untyped_storage()))


def run_program(seed, sizes, most_elements, length=40):
    """Run one program under both libraries, and raise with its text if they differ.

    PyTorch refuses overlapping operands, so it alone copies them; Rushlight must act as if it did.
    """
    writer = Writer(seed, sizes, most_elements)
    ours = {"lib": rushlight, "np": np, "copied": lambda tensor: tensor, "shared": shared}
    theirs, lines = writer.scope, []

    def check(name):
        same(ours[name], theirs[name], exact=True)

    try:
        while len(lines) < length:
            line = writer.line()
            try:
                exec(line, theirs)
            except (RuntimeError, IndexError, TypeError, ValueError):
                continue
            lines.append(line)
            if line.startswith("a"):
                Runtime.deviceSynchronize()  # This launches nothing that is pending.
            exec(line, ours)
            if line.startswith("# read"):
                check(line.split()[-1])
            for name in writer.names():
                if theirs[name].numel() > 4 * most_elements or not theirs[name].numel():
                    lines.append(f"del {name}")
                    del theirs[name], ours[name]
        for name in writer.random.sample(writer.names(), len(writer.names())):
            lines.append(f"# read {name}")
            check(name)
        Runtime.deviceSynchronize()
        for name in writer.names(np.ndarray):
            np.testing.assert_array_equal(ours[name], theirs[name])
    except Exception as error:
        error.add_note(f"seed {seed}:\n" + "\n".join(lines))
        raise
