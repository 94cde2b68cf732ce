"""Grows a program one line at a time, under PyTorch, which says whether each line is valid.

Lines name the sizes `A`, `B` and `C`, and the data's seed `S`, so one text serves many programs.
Tensors are `t1`, `t2` and so on, arrays `a1`, functions `f1`, and results that nothing uses `r1`.
"""

import re
import warnings

import numpy as np
import torch

from quantized.samples import READ_ONLY
from soak import endings, forms, vocabulary
from soak.checking import REFUSALS, refusal_of
from soak.fields import MUDDLING, SPOILT, Fields, kind_of
from soak.scopes import their_scope

_RESULTS = [
    vocabulary.ARITHMETIC, vocabulary.ELEMENTWISE, vocabulary.MOVES, vocabulary.REDUCTIONS,
    vocabulary.PRODUCTS,
]  # fmt: skip
_ENDINGS = [endings.SUMS, endings.SUMS, endings.MATRICES, endings.TRANSFORMS]
# Every program has some of these lines, as shares of its other habits' weight.
_MIXED_IN = {"subclass": 0.04, "batch": 0.2, "share": 0.06, "differentiate": 0.1}
# In PyTorch, a change of layout in place reaches the whole batch. Its `bincount` and `argwhere`
# loop over the samples, and work only if the results happen to have one shape. Its `as_strided`
# passes gradients to other samples, if the strides reach them.
_UNBATCHED = re.compile(r"is_ours|pickled|unwatched|as_strided(_|\(\()|resize_|bincount|argwhere")
_CLASSES = ["Plain", "Overriding"]


class Writer:
    """`habits` weighs the methods that propose lines."""

    mixed_in = _MIXED_IN
    batched_views, batched_writes = vocabulary.VIEWS, vocabulary.WRITES
    batched_results = (vocabulary.ARITHMETIC, *_RESULTS)

    def __init__(self, random, sizes, habits, dtypes, scheme=None):
        self.random, self.habits, self.dtypes, self.scheme = random, dict(habits), dtypes, scheme
        for habit, share in {} if scheme else self.mixed_in.items():
            self.habits[habit] = habits.get(habit, 0) + share * sum(habits.values())
        self.scope = their_scope() | sizes | {"S": 0}
        self.most_elements = 4 * max(np.prod(list(sizes.values())), 100)
        self.lines, self.made = [], 0

    def write(self, length):
        for _ in range(50 * length):
            habit = self.random.choices(list(self.habits), self.habits.values())[0]
            with warnings.catch_warnings(action="ignore"):
                self._try(self._proposal(habit if len(self.names()) > 1 else "source"))
            if len(self.lines) == length:
                return self.lines
        raise RuntimeError("too few of the proposed lines are valid")

    def _proposal(self, habit):
        line = getattr(self, habit)()
        if habit == "source" and line and not self.scheme and self.random.random() < 0.25:
            return self._of_subclass(line)
        return line

    def _of_subclass(self, line):
        chosen = self.random.choice(_CLASSES)
        return re.sub(r"^(t\d+) = (.*?)(  # .*)?$", rf"\1 = (\2).as_subclass({chosen})\3", line)

    def _try(self, line):
        if line is None:
            return
        if line.endswith(("# refused", "# muddled")):
            self.lines += [line] if refusal_of(line, self.scope) else []
            return
        before = self.scope.copy()
        try:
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

    def _fill(self, table, name=None, dtype=None, before="", form=str):
        name = name or self.pick()
        dtype = dtype or self.scope[name].dtype
        if not table[kind_of(dtype)]:
            return None
        template = self.random.choice(table[kind_of(dtype)])
        text = form(template.filled(Fields(self, name, dtype)))
        return text and f"{before}{text}  # {template.closeness}"

    def _respelt(self, text):
        return forms.respelt(text, self.random) if self.random.random() < 0.3 else text

    def _assign(self, table):
        """Rebinding the operand's name frees its memory for the result."""
        name = self.pick()
        target = name if self.random.random() < 0.25 else self._new("t")
        return self._fill(table, name, before=f"{target} = ", form=self._respelt)

    def _is_quantized(self, name):
        return self.scope["twins"].has(self.scope[name])

    def source(self):
        name, dtype = self._new("t"), getattr(torch, self.random.choice(self.dtypes))
        if self.scheme and (not self.names() or self.random.random() < 0.5):
            shape = self.random.choice(["(B, C)", "(B, C)", "(A, B, C)"])
            return f"{name} = quantized({self.scheme!r}, {shape}, S + {self.made})  # unchecked"
        if "window" in self.habits:
            return self.window()
        if "square" in self.habits:
            return f"{name} = data({str(dtype).replace('torch', 'lib')}, (C, C), S + {self.made})"
        return self._fill(vocabulary.SOURCES, name, dtype, f"{name} = ")

    def view(self):
        return self._assign(vocabulary.VIEWS)

    def conjugate(self):
        return self._assign(vocabulary.CONJUGATES)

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
        table = self.random.choice(_ENDINGS)
        return self._fill(table, before=f"{self._new('r')} = ", form=self._respelt)

    def subclass(self):
        name = self.pick()
        return self._of_subclass(f"{self.random.choice([name, self._new('t')])} = {name}")

    def batch(self):
        """Run a view, an op or a write under `vmap`, over one dimension of like tensors."""
        whole, name, choice = self.scope, self.pick(), self.random.choice
        if whole[name].ndim < 2:
            return None
        dim = self.random.randrange(whole[name].ndim)
        alike = [each for each in self.names() if whole[each].shape == whole[name].shape]
        others = [self.batched_writes, choice(self.batched_results)]
        table = choice([self.batched_views, *others, *others])
        samples = whole | {each: whole[each].detach().select(dim, 0).clone() for each in alike}
        self.scope = samples
        text, _, closeness = (self._fill(table, name) or "").partition("  # ")
        self.scope = whole
        if closeness in ("", "unchecked") or _UNBATCHED.search(text):
            return None
        names = ", ".join(each for each in alike if re.search(rf"\b{each}\b", text))
        if table is self.batched_writes:
            write = f'exec("{text}", globals() | locals())'
            return f"mapped(lambda {names}: {write}, {dim}, {names})  # {closeness}"
        call = f"mapped(lambda {names}: {text}, {dim}, {names})"
        if whole[name].is_neg() and table is self.batched_views and "_(" in text:
            return None  # PyTorch resizes the batch as an `out=`, and writes over its neighbours.
        # PyTorch lays out again a conjugated or negated batch that is resolved or changes shape.
        is_signed = whole[name].is_conj() or whole[name].is_neg()
        is_laid_out = "lib." in text or (is_signed and re.search(r"resolve_|_\(", text))
        is_view = table is self.batched_views and not is_laid_out
        return f"{self._new('t')} = {call if is_view else f'packed({call})'}  # {closeness}"

    def differentiate(self):
        """Take a gradient through a view or a move, where its terms are whole numbers."""
        if self.scope[name := self.pick()].dtype not in (torch.float32, torch.float64):
            return None
        table = self.random.choice([vocabulary.VIEWS, vocabulary.MOVES])
        line = self._fill(
            table, name, None, f"{self._new('t')} = ", lambda text: forms.pulled(text, name)
        )
        return None if re.search("is_ours|pickled|_reduce", line) else line

    def draw(self):
        return self._assign(vocabulary.DRAWS)

    def decode(self):
        if not self._is_quantized(name := self.pick()):
            return None
        form = self.random.choice([str, lambda text: forms.replayed(text, name)])
        return self._fill(vocabulary.QUANTIZED_READS, name, None, f"{self._new('r')} = ", form)

    def replay(self):
        """Compute any op by replaying it on data that its trace did not see."""
        table, name = self.random.choice(_RESULTS), self.pick()
        before = f"{self._new('t')} = "
        return self._fill(table, name, before=before, form=lambda text: forms.replayed(text, name))

    def redirect(self):
        """Send any op's result into a tensor that exists, in place or through `out=`."""
        table, name = self.random.choice(_RESULTS), self.pick()
        target = self.random.choice([None, None, name, self.pick()])
        return self._fill(table, name, form=lambda text: forms.redirected(text, target))

    def block(self):
        """Put a few writes in one `fuse` block."""
        writes = [self._fill(vocabulary.WRITES, name) for name in [self.pick()] * 2 + [self.pick()]]
        exact = [line.removesuffix("  # exact") for line in writes if line.endswith("# exact")]
        return f"with fuse(): {'; '.join(exact)}" if exact else None

    def mistake(self):
        name, choice = self.pick(), self.random.choice
        if self.random.random() < 0.4:
            return self._fill(vocabulary.MISTAKES, name)
        table = choice([*_RESULTS, *_ENDINGS, vocabulary.VIEWS, *[vocabulary.WRITES] * 4])
        fields = Fields(self, name, dtype := self.scope[name].dtype)
        if not table[kind_of(dtype)]:
            return None
        template = choice(table[kind_of(dtype)])
        right = template.filled(fields)
        spoilable = [each for each in re.findall(r"{(\w+)}", template.text) if each in SPOILT]
        if re.search(r" = |copy_", right):  # One element may fill an expanded tensor.
            spoilable = [each for each in spoilable if each != "w"]
        # A line must have just one fault, and no write that comes before it.
        if not spoilable or re.search("is_ours|backwards|out=", right) or right.count("_(") > 1:
            return None
        if refusal_of(right, self.scope) is not None:
            return None
        fields.spoil(field := choice(spoilable))
        return f"{template.filled(fields)}  # {'muddled' if field in MUDDLING else 'refused'}"

    def overwrite(self):
        is_quantized = self._is_quantized(name := self.pick())
        if is_quantized and self.scheme in READ_ONLY:
            return None
        return self._fill(vocabulary.QUANTIZED_WRITES if is_quantized else vocabulary.WRITES, name)

    def square(self):
        return self._assign(vocabulary.SQUARES)

    def square_write(self):
        return self._fill(vocabulary.SQUARE_WRITES)

    def window(self):
        """Make a storage over part of one array, which others overlap wholly, or just, or not."""
        if "a0" not in self.scope:
            return "a0 = array(lib.float32, (2 * C * C,), S)"
        start = self.random.choice(["0", "0", "1", "C", "C * C - 1", "C * C - 1", "C * C"])
        return f"{self._new('t')} = lib.from_numpy(a0[{start} :][: C * C].reshape(C, C))"

    def loop(self):
        return self._fill(
            vocabulary.LOOPS, before=f"for turn in range({self.random.choice([2, 5, 26])}): "
        )

    def long_loop(self):
        """Repeat a few statements, and perhaps log a number at each turn that is read after all."""
        lines = [self._fill(vocabulary.LOOPS) for _ in range(self.random.randint(1, 3))]
        if None in lines:
            return None
        body, turns = [line.removesuffix("  # exact") for line in lines], self.random.randint(8, 40)
        if self.random.random() < 0.5:
            body.insert(self.random.randrange(2), f"log.append({self.pick()}.amax() + 0)")
            stacked = f"{self._new('t')} = lib.stack(log) if turn == {turns - 1} else None"
            body = ["log = log if turn else []", *body, stacked]
        return f"for turn in range({turns}): {'; '.join(body)}"

    def closure(self):
        """Define a function, or call one."""
        name, functions = self.pick(), self.names("f")
        if functions and self.random.random() < 0.85:
            function = self.random.choice(functions)
            kept = self.scope[f"{function}_kept"]
            argument = self.random.choice([name, f"({name} * 2)"])
            is_alike = (self.scope[name].shape, self.scope[name].dtype) == (kept.shape, kept.dtype)
            if not is_alike:
                fields = Fields(self, name, kept.dtype)
                fields.tensor = kept
                argument = fields._converted(name) + f".expand_as({function}_kept)"
            earlier = f"{function}({argument}); " * self.random.randrange(3)
            if self.random.random() < 0.5:  # It is still pending when the next call writes.
                earlier += f"{self._new('t')} = {function}_kept * 2; "
                earlier += self.random.choice(["", "", f"{function}_kept.add_(1); "])
            return f"{earlier}{self._new('t')} = {function}({argument}).contiguous()"
        function = self._new("f")
        start = f"{function}_kept = {name}; {function} = (lambda new, kept="
        line = self._fill(vocabulary.CLOSURES, name, before=f"{start}writable({name}): ")
        if line is None:
            return None
        start, _, body = line.partition(": ")
        return f"{start}: {body.replace(f'{name}.size', 'kept.size').replace('  #', ')  #')}"

    def share(self):
        """Let NumPy at a tensor's memory, or a tensor at NumPy's."""
        name, choice = self.random.choice(self.names()), self.random.choice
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
            imported = f"{name} = lib.from_dlpack(stored({fields['w']}))"
            return choice([f"{fields['w']}.data_ptr()", imported])
        made = "array(lib.{dtype}, {shape}, {seed})".format_map(fields)
        return choice([
            f"{array} = {fields['w']}.numpy()",
            f"{self._new('t')} = {name} != 1; {array} = {fields['w']}.numpy(); {array}[...] = 1",
            f"{array} = np.from_dlpack(stored({fields['w']}))",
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
