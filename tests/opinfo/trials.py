"""One call of an op on either library, with leaves that require grad, and its derivatives."""

import functools

import torch

import rushlight
from opinfo import driver
from support import convert, from_torch, to_torch

_OBSERVED = {
    name: observe
    for family in driver.FAMILIES.values()
    for name, observe in family.get("OBSERVED", {}).items()
}


def mapped(function, thing):
    """Replace each of PyTorch's tensors, inside containers too."""
    if isinstance(thing, dict):
        return {key: mapped(function, value) for key, value in thing.items()}
    if type(thing) in (list, tuple):
        return type(thing)(mapped(function, each) for each in thing)
    return function(thing) if isinstance(thing, torch.Tensor) else thing


def is_inexact(tensor):
    return tensor.is_floating_point() or tensor.is_complex()


def widened(tensor):
    wide = torch.promote_types(tensor.dtype, torch.float64)
    return tensor.to(wide) if is_inexact(tensor) else tensor


def _plain(tensor):
    return tensor.detach().resolve_conj().resolve_neg()


class Trial:
    """Copies a case's arguments for a library. Those that are `active` become its `leaves`.

    `arrange` changes each tensor first, while it is still PyTorch's. `active` has positions among
    the tensors that require grad in the sample, and is all of them by default.
    """

    def __init__(self, library, case, arrange=None, active=None):
        self.library, self.case = library, case
        self.inputs, candidates, known = [], [], {}

        def copied(tensor):
            if id(tensor) not in known:
                given = _plain(tensor) if arrange is None else arrange(_plain(tensor))
                known[id(tensor)] = own = self.own(given)
                self.inputs.append(own)
                candidates.extend([own] * tensor.requires_grad)
            return known[id(tensor)]

        sample = case.sample
        given = mapped(copied, [[sample.input, *sample.args], dict(sample.kwargs)])
        self.args, self.kwargs = convert(given, {}) if library is rushlight else given
        self.leaves = candidates if active is None else [candidates[n] for n in active]
        for leaf in self.leaves:
            leaf.requires_grad_()

    def own(self, tensor):
        """Return this library's copy of one of PyTorch's tensors."""
        return from_torch(tensor) if self.library is rushlight else driver.copied(tensor)

    def call(self, form="function"):
        """Return the tensors that the op gives, or what its family observes of them."""
        args = list(self.args)
        if form == "in place":
            args[0] = args[0].clone()
        result = self.case.function(self.library, form)(*args, **self.kwargs)
        results = driver.tensors_in(args[0] if form == "in place" else result)
        observe = _OBSERVED.get(self.case.info.name)
        return results if observe is None else driver.tensors_in(observe(*results))

    def noise(self, tensor, seed):
        """Return numbers like a tensor's. They are the same in each library, and in every type."""
        drawn = _noise(tuple(tensor.shape), tensor.is_complex(), seed)
        return self.own(drawn.to(getattr(torch, str(tensor.dtype).removeprefix("torch."))))

    def pull(self, outputs, seed=0, creates=False):
        """Return each leaf's gradient, or None, for random cotangents.

        If this `creates` a graph, the cotangents join the leaves.
        """
        followed = [(n, t) for n, t in enumerate(outputs) if is_inexact(t)]
        cotangents = [self.noise(tensor, 97 * seed + n) for n, tensor in followed]
        leaves = list(self.leaves)
        if creates:
            self.leaves += [each.requires_grad_() for each in cotangents]
        pairs = [(t, c) for (_, t), c in zip(followed, cotangents, strict=True) if t.requires_grad]
        if not (pairs and leaves):
            return [None] * len(leaves)
        roots, given = zip(*pairs, strict=True)
        grad = self.library.autograd.grad
        return list(grad(roots, leaves, given, create_graph=creates, allow_unused=True))


@functools.lru_cache(maxsize=256)
def _noise(shape, is_complex, seed):
    generator = torch.Generator().manual_seed(seed)
    # Every float type holds these exactly, and none is zero.
    halves = torch.randint(-128, 128, (2, *shape), generator=generator).double() + 0.5
    real, imaginary = halves / 64
    return torch.complex(real, imaginary) if is_complex else real


def as_torch(tensor):
    if isinstance(tensor, rushlight.Tensor):
        return to_torch(tensor.detach().resolve_conj().resolve_neg())
    return None if tensor is None else _plain(tensor)
