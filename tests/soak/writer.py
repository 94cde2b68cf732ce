"""Grows a program one line at a time, under PyTorch, which says whether each line is valid.

Lines name the sizes `A`, `B` and `C`, and the data's seed `S`, so one text serves many programs.
Tensors are `t1`, `t2` and so on, arrays `a1`, functions `f1`, and results that nothing uses `r1`.
"""

import warnings

import numpy as np
import torch

from quantized.samples import READ_ONLY
from soak import vocabulary
from soak.checking import REFUSALS
from soak.scopes import name_of, their_scope

INTEGERS = ["int8", "uint8", "int16", "int32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *FLOATS, *COMPLEXES, "int32", "int64", *["float32"] * 5]


def kind_of(dtype):
    if dtype.is_complex or dtype.is_floating_point:
        return "c" if dtype.is_complex else "f"
    return "b" if dtype is torch.bool else "i"


class Fields(dict):
    """What a template's fields stand for, around the tensor `x`. Each is chosen when first used."""

    def __init__(self, writer, name, dtype):
        super().__init__(x=name, w=f"writable({name})", q=f"writable({name}, rounds=True)")
        self["dtype"] = name_of(dtype)
        self.writer, self.random, self.tensor = writer, writer.random, writer.scope.get(name)

    def __missing__(self, field):
        choices = {
            "complex": COMPLEXES,
            "float": FLOATS,
            "integer": INTEGERS,
            "k": [2, 2, 3, 4, 5],
            "keep": [True, False],
            "m": "ABC",
            "n": "ABC",
            "shift": [-2, -1, 0, 1, 3],
            "step": [1, 2],
        }
        self[field] = (
            self.random.choice(choices[field]) if field in choices else getattr(self, f"_{field}")()
        )
        return self[field]

    def _seed(self):
        return f"S + {self.random.randrange(100)}"

    def _shape(self):
        rank = self.random.choice([1, 2, 2, 2, 2, 3])
        usual = "ABC"[-rank:] if self.random.random() < 0.7 else self.random.sample("ABCC", rank)
        return f"({', '.join(usual)},)"

    def _d(self):
        return self.random.randrange(max(self.tensor.ndim, 1))

    _e = _d

    def _order(self):
        return self.random.sample(range(self.tensor.ndim), self.tensor.ndim)

    def _dims(self):
        return self._order()[: self.random.choice([1, 1, 2, 3])]

    def _colons(self):
        return ":, " * self["d"]

    def _key(self):
        parts = [":", ":", ":", "1:", ":-1", "::2", "1::3", "::5", "0", "-1", "2:", ":3", "-2:"]
        return f"[{''.join(self.random.choice(parts) + ', ' for _ in self.tensor.shape)}...]"

    def _s(self):
        is_whole = kind_of(self.tensor.dtype) in "bi"
        return self.random.choice([2, 3, 0, 1] if is_whole else [2, 3, 0.5, -1.5, 0, 1])

    def _twin(self):
        scope, shape = self.writer.scope, self.tensor.shape
        return self.random.choice([n for n in self.writer.names() if scope[n].shape == shape])

    def _real(self):
        name = self._twin()
        return self["x"] if self.writer.scope[name].is_complex() else name

    def _converted(self, name):
        dtype = self.writer.scope[name].dtype
        if dtype is self.tensor.dtype:
            return name
        if dtype.is_complex and not self.tensor.is_complex():
            name += ".real"
        if kind_of(dtype) in "fc" and kind_of(self.tensor.dtype) == "i":
            name = f"({name} > 0)"
        return f"{name}.to(lib.{self['dtype']})"

    def _alike(self):
        return self._converted(self._twin())

    def _y(self):
        roll, alike = self.random.random(), self._alike()
        if roll < 0.7 or not self.tensor.ndim:
            return alike if roll < 0.6 else self._converted(self.writer.pick())
        dim = self._d()
        views = [f"flip({dim})", f"narrow({dim}, 0, 1)", "mT", "select(0, -1)", f"roll(1, {dim})"]
        return f"{alike}.{self.random.choice(views)}"

    _z = _y

    def _fit(self):
        """Return an operand of the very shape, since PyTorch would resize an output to another."""
        return "{y}.expand_as({x})".format_map(self)

    def _any(self):
        """Return a real tensor of any type. PyTorch rounds one with no dimensions too early."""
        name = self._twin()
        is_plain = self.tensor.ndim and not self.writer.scope[name].is_complex()
        return name if is_plain else self["x"]

    def _mask(self):
        name = self._twin()
        return f"({name}{'.real' * self.writer.scope[name].is_complex()} > 0)"

    def _part(self):
        return self["x"] + self.random.choice(
            ["", "", ".mT", ".detach()", "[1:, 1:]", "[:-1, :-1]"]
        )

    def _other(self):
        return self["part"].replace(self["x"], self._twin()) + self.random.choice(
            ["", ".mT", "[0]"]
        )

    def _index(self):
        return "indices({x}.size({d}), ({n},), {seed})".format_map(self)

    def _indices(self):
        return "indices({x}.size({d}), {x}.shape, {seed})".format_map(self)

    def _shuffle(self):
        return "shuffled({x}.size({d}), {seed})".format_map(self)

    def _weights(self):
        return "data(lib.{dtype}, ({x}.size(-1), {n}), 4 * S)".format_map(self)

    def _fractions(self):
        """Return weights that keep a product's terms about as large as the other operand."""
        return f"({self['weights']} / 8)"

    def _filters(self):
        return "filled(data(lib.{dtype}, ({n}, {x}.size(-3), {k}, 3), 4 * S))".format_map(self)


class Writer:
    """`habits` weighs the methods that propose lines."""

    def __init__(self, random, sizes, habits, dtypes, scheme=None):
        self.random, self.habits, self.dtypes, self.scheme = random, habits, dtypes, scheme
        self.scope = their_scope() | sizes | {"S": 0}
        self.most_elements = 4 * max(np.prod(list(sizes.values())), 100)
        self.lines, self.made = [], 0

    def write(self, length):
        for _ in range(50 * length):
            habit = self.random.choices(list(self.habits), self.habits.values())[0]
            self._try(getattr(self, habit if len(self.names()) > 1 else "source")())
            if len(self.lines) == length:
                return self.lines
        raise RuntimeError("too few of the proposed lines are valid")

    def _try(self, line):
        if line is None:
            return
        before = self.scope.copy()
        try:
            with warnings.catch_warnings(action="ignore"):
                exec(line, self.scope)
        except REFUSALS:
            self.scope.update(before)
            return
        if all(0 < self.scope[name].numel() <= self.most_elements for name in self.names()):
            self.lines.append(line)
        else:
            self.scope = before

    def names(self, letter="t"):
        return [name for name in self.scope if name[0] == letter and name[1:].isdigit()]

    def pick(self):
        names = self.names()
        return self.random.choice(names[-2:] if self.random.random() < 0.6 else names)

    def _new(self, letter):
        self.made += 1
        return f"{letter}{self.made}"

    def _fill(self, table, name=None, dtype=None, before=""):
        name = name or self.pick()
        dtype = dtype or self.scope[name].dtype
        if not table[kind_of(dtype)]:
            return None
        text, closeness = self.random.choice(table[kind_of(dtype)])
        return f"{before}{text.format_map(Fields(self, name, dtype))}  # {closeness}"

    def _assign(self, table):
        """Rebinding the operand's name frees its memory for the result."""
        name = self.pick()
        target = name if self.random.random() < 0.25 else self._new("t")
        return self._fill(table, name, before=f"{target} = ")

    def source(self):
        name, dtype = self._new("t"), getattr(torch, self.random.choice(self.dtypes))
        if self.scheme and (not self.names() or self.random.random() < 0.4):
            shape = self.random.choice(["(B, C)", "(B, C)", "(A, B, C)"])
            return f"{name} = quantized({self.scheme!r}, {shape}, S + {self.made})  # unchecked"
        if "square" in self.habits:
            return f"{name} = data({str(dtype).replace('torch', 'lib')}, (C, C), S + {self.made})"
        return self._fill(vocabulary.SOURCES, name, dtype, f"{name} = ")

    def view(self):
        return self._assign(vocabulary.VIEWS)

    def arithmetic(self):
        return self._assign(vocabulary.ARITHMETIC)

    def elementwise(self):
        return self._assign(vocabulary.ELEMENTWISE)

    def move(self):
        return self._assign(vocabulary.MOVES)

    def reduction(self):
        return self._assign(vocabulary.REDUCTIONS)

    def product(self):
        return self._assign(vocabulary.PRODUCTS)

    def ending(self):
        return self._fill(vocabulary.ENDINGS, before=f"{self._new('r')} = ")

    def overwrite(self):
        is_quantized = self.scope["twins"].has(self.scope[name := self.pick()])
        if is_quantized and self.scheme in READ_ONLY:
            return None
        return self._fill(vocabulary.QUANTIZED_WRITES if is_quantized else vocabulary.WRITES, name)

    def square(self):
        return self._assign(vocabulary.SQUARES)

    def square_write(self):
        return self._fill(vocabulary.SQUARE_WRITES)

    def loop(self):
        return self._fill(
            vocabulary.LOOPS, before=f"for turn in range({self.random.choice([2, 3, 5])}): "
        )

    def capture(self):
        """Define a function, or call one."""
        name, functions = self.pick(), self.names("f")
        if functions and self.random.random() < 0.85:
            function = self.random.choice(functions)
            (kept,) = self.scope[function].__defaults__
            argument = self.random.choice([name, f"({name} * 2)"])
            is_alike = (self.scope[name].shape, self.scope[name].dtype) == (kept.shape, kept.dtype)
            if not is_alike:
                fields = Fields(self, name, kept.dtype)
                fields.tensor = kept
                argument = fields._converted(name) + f".expand({function}_shape)"
            earlier = f"{function}({argument}); " * self.random.randrange(3)
            return f"{earlier}{self._new('t')} = {function}({argument}).contiguous()"
        function = self._new("f")
        start = f"{function}_shape = {name}.shape; {function} = captured(lambda new, kept="
        line = self._fill(vocabulary.CAPTURES, name, before=f"{start}writable({name}): ")
        if line is None:
            return None
        start, _, body = line.partition(": ")
        return f"{start}: {body.replace(f'{name}.size', 'kept.size').replace('  #', ')  #')}"

    def share(self):
        """Let NumPy at a tensor's memory, or a tensor at NumPy's."""
        name, choice = self.pick(), self.random.choice
        dtype = self.scope[name].dtype
        if (arrays := self.names("a")) and self.random.random() < 0.6:
            array, new = choice(arrays), self._new("t")
            return choice([
                f"del {array}", f"{array} = {array}[1:]", f"{new} = lib.from_numpy({array})",
                f"{new} = lib.from_numpy({array}[..., 1:])", f"{new} = lib.from_dlpack({array}.T)",
                f"{new} = lib.tensor({array}).contiguous()",
            ])  # fmt: skip
        array, fields = self._new("a"), Fields(self, name, dtype)
        if dtype is torch.bfloat16 or self.random.random() < 0.15:
            return choice([f"{fields['w']}.data_ptr()", f"{name} = lib.from_dlpack({fields['w']})"])
        made = "array(lib.{dtype}, {shape}, {seed})".format_map(fields)
        return choice([
            f"{array} = {fields['w']}.numpy()",
            f"{array} = np.from_dlpack({fields['w']})",
            f"{array} = {made}; {self._new('t')} = lib.from_numpy({array})",
        ])  # fmt: skip

    def outside_write(self):
        if not (arrays := self.names("a")):
            return None
        key = self.random.choice([":1", "..., ::2", "...", "-1"])
        return f"{self.random.choice(arrays)}[{key}] = {self.random.randrange(9)}"

    def read(self):
        name = self.pick()
        return self.random.choice([f"read({name})", f"evaluate({name}, {self.pick()})"])

    def drop(self):
        return f"del {self.pick()}"
