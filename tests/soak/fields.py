"""Fills in the fields of templates, rightly or with one mistake."""

import torch

from soak.scopes import name_of

INTEGERS = ["int8", "uint8", "int16", "int32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]
_CHOICES = {
    "bit": [0, 1],
    "complex": COMPLEXES,
    "corner": ["0, 0", "-1, -1"],
    "float": FLOATS,
    "integer": INTEGERS,
    "k": [2, 2, 3, 4, 5],
    "keep": [True, False],
    "m": "ABC",
    "n": "ABC",
    "norm": ["'ortho'", "'forward'", "None"],
    "reduction": ["'none'", "'mean'", "'sum'"],
    "shift": [-2, -1, 0, 1, 3],
    "step": [1, 2],
}
_SHORTHANDS = {
    # No quotient of two odd numbers lies halfway between the steps of `quantized_linear`.
    "activations": "((data(lib.float32, ({k}, {x}.size(-1)), 4 * S) * 2 + 1) / 32)",
    "apart": "apart({y}, {x})",
    "definite": "({regular} @ {regular}.mT / 16)",
    "filters": "filled(data(lib.{dtype}, ({n}, {x}.size(-3), {k}, 3), 4 * S))",
    "fit": "{y}.expand_as({x})",  # PyTorch would resize an output to an operand's other shape.
    "flat": "{x}.flatten()",
    "fractions": "({weights} / 8)",  # A product's terms stay about as large as the other operand.
    "index": "indices({x}.size({d}), ({n},), {seed})",
    "indices": "indices({x}.size({d}), {x}.shape, {seed})",
    "kernel": "data(lib.{dtype}, (2, 2), 4 * S)",
    "plane": "({regular}.reshape(-1, 3, 3)[0] / 4)",
    "q": "writable({x}, rounds=True)",
    "regular": "regular({x})",
    "shuffle": "shuffled({x}.size({d}), {seed})",
    "square": "data(lib.{dtype}, ({x}.size(-1),) * 2, 4 * S)",
    "tame": "tame({x})",
    "w": "writable({x})",
    "weights": "data(lib.{dtype}, ({x}.size(-1), {n}), 4 * S)",
    "whole": "whole({x})",
    "zeroed": "(({y} | 1) * (lib.arange({x}.size(-1), 0, -1) > 1))",
}
# What a mistake may put in place of a field, whose right text is `{}`.
_SPOILT = {
    "alike y z fit": ["misshapen({})", "misshapen({})", "mistyped({})"],
    "weights fractions filters kernel square": ["misshapen({})", "mistyped({})", "{}[0, 0]"],
    "d e": ["9", "-9"],
    "dims": ["[9]", "[0, 0]"],
    "index indices shuffle": ["last_too_large({})", "({} - 99_999)", "{}.float()"],
    "k step": ["-1", "0"],
    "key": ["[99_999]", "[0, 0, 0, 0, 0, 0, 0]", "[0.5]"],
    "mask": ["misshapen({})", "{}.float()"],
    "norm reduction": ["'other'"],
    "order": ["{}[1:]", "[0, *{}[1:]]"],
    "w": ["stretched({})"],
    "x whole tame": ["{}.flatten()[0]", "{}[None, None]", "{}.bool()", "{}.long()", "{}.cfloat()"],
    "regular definite": ["{}[..., 1:]", "{}.long()", "{}.flatten()"],
}
MUDDLING = ["x", "whole", "tame", "regular", "definite"]  # These can make several faults at once.
SPOILT = {field: ways for fields, ways in _SPOILT.items() for field in fields.split()}


def kind_of(dtype):
    if dtype.is_complex or dtype.is_floating_point:
        return "c" if dtype.is_complex else "f"
    return "b" if dtype is torch.bool else "i"


class Fields(dict):
    """What a template's fields stand for, around the tensor `x`. Each is chosen when first used."""

    def __init__(self, writer, name, dtype):
        super().__init__(x=name, dtype=name_of(dtype))
        self.writer, self.random, self.tensor = writer, writer.random, writer.scope.get(name)

    def __missing__(self, field):
        if field in _CHOICES:
            self[field] = self.random.choice(_CHOICES[field])
        elif field in _SHORTHANDS:
            self[field] = _SHORTHANDS[field].format_map(self)
        else:
            self[field] = getattr(self, f"_{field}")()
        return self[field]

    def either(self, names):
        return self.setdefault(names, self.random.choice(names.split("|")))

    def spoil(self, field):
        self[field] = self.random.choice(SPOILT[field]).format(self[field])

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
