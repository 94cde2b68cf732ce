"""Sobol's sequence, whose points fill a cube more evenly than random ones do."""

from __future__ import annotations

from importlib.resources import files
from typing import Self

import numpy as np

from ..._core.device import CPU
from ..._core.dtypes import Array, DType, widened
from ..._dispatch import op
from ..._prims import Tensor, positions
from ..creation import tensor
from ..creation.options import as_dtype
from ..reductions.hashing import parity
from .factories import randint
from .generator import Generator

_BITS = 30


def _direction_numbers(dimension: int) -> Array:
    """Extend Joe and Kuo's first numbers, which SciPy ships, by each primitive polynomial."""
    path = files("scipy") / "stats" / "_sobol_direction_numbers.npz"
    with path.open("rb") as file, np.load(file) as table:
        polynomials, first = table["poly"][:dimension], table["vinit"][:dimension]
    numbers = np.zeros((dimension, _BITS), np.int64)
    numbers[:, : first.shape[1]] = first
    degrees = np.frexp(polynomials)[1] - 1
    for column in range(1, _BITS):
        rows = np.flatnonzero(degrees <= column)
        following = numbers[rows, column - degrees[rows]]
        for back in range(1, min(column, degrees.max()) + 1):
            has_term = (polynomials[rows] << back) >> degrees[rows] & (back <= degrees[rows])
            following ^= has_term * numbers[rows, column - back] << back
        numbers[rows, column] = following
    numbers[0] = 1
    return numbers << np.arange(_BITS)[::-1]


def _combined(choices: Tensor, vectors: Tensor) -> Tensor:
    """Return the exclusive or of the `vectors`, along the last dimension, that some bits choose."""
    bits = choices.unsqueeze(-1) >> positions(vectors.size(-1)) & 1
    return parity(vectors * bits, (bits.ndim - 1,))


@op
def _scrambled(directions: Tensor, noise: Tensor) -> Tensor:
    """Let each digit flip a random choice of the less significant ones."""
    digits = 1 << positions(_BITS)
    return _combined(directions, (digits | noise & (digits - 1)).unsqueeze(1))


@op(integers_vary=True)
def _codes(directions: Tensor, shift: Tensor, start: int, count: int) -> Tensor:
    places = positions(count).unsqueeze(1) + start
    needed = max((start + count - 1).bit_length(), 1)
    return _combined(places ^ places >> 1, directions[:, :needed]) ^ shift


class SobolEngine:
    """Draws points of Sobol's sequence in the unit cube. Scrambling keeps them as even.

    >>> rushlight.quasirandom.SobolEngine(2).draw(4)
    tensor([[0.0000, 0.0000],
            [0.5000, 0.5000],
            [0.7500, 0.2500],
            [0.2500, 0.7500]])
    """

    MAXBIT, MAXDIM = _BITS, 21201

    def __init__(self, dimension: int, scramble: bool = False, seed: int | None = None) -> None:
        if not 1 <= dimension <= self.MAXDIM:
            raise ValueError(
                f"SobolEngine: dimension is {dimension}, but it must be from 1 to {self.MAXDIM}"
            )
        self.dimension, self.scramble, self.seed, self.num_generated = dimension, scramble, seed, 0
        self.sobolstate = tensor(_direction_numbers(dimension), device=CPU)
        self.shift = self.sobolstate.new_zeros(dimension)
        if scramble:
            generator = None if seed is None else Generator().manual_seed(seed)
            noise = randint(1 << _BITS, (dimension, _BITS + 1), generator=generator, device=CPU)
            self.sobolstate = _scrambled(self.sobolstate, noise[:, :_BITS])
            self.shift = noise[:, _BITS].clone()

    @property
    def quasi(self) -> Tensor:
        """The latest point, or else the first, in units of `2**-MAXBIT`.

        >>> rushlight.quasirandom.SobolEngine(2).fast_forward(2).quasi
        tensor([536870912, 536870912])
        """
        return _codes(self.sobolstate, self.shift, max(self.num_generated - 1, 0), 1)[0]

    def draw(self, n: int = 1, out: Tensor | None = None, dtype: DType | None = None) -> Tensor:
        """Return the next `n` points, one to a row.

        >>> rushlight.quasirandom.SobolEngine(3, scramble=True, seed=0).draw(5).shape
        torch.Size([5, 3])
        """
        start = self.num_generated
        self.fast_forward(n)
        dtype = as_dtype(dtype)
        codes = _codes(self.sobolstate, self.shift, start, n)
        points = (codes.to(widened(dtype)) * 2.0**-_BITS).to(dtype)
        return points if out is None else out.resize_as_(points).copy_(points)

    def draw_base2(self, m: int, out: Tensor | None = None, dtype: DType | None = None) -> Tensor:
        """Draw `2**m` points. Those drawn so far must then number a power of two, to be even.

        >>> rushlight.quasirandom.SobolEngine(1).draw_base2(1).tolist()
        [[0.0], [0.5]]
        """
        if (total := self.num_generated + 2**m) & (total - 1):
            raise ValueError(
                f"draw_base2: {self.num_generated} points have been drawn, and {2**m} more would "
                "not make a power of two; use draw() for that"
            )
        return self.draw(2**m, out, dtype)

    def reset(self) -> Self:
        """Go back to the first point.

        >>> rushlight.quasirandom.SobolEngine(1).fast_forward(9).reset().draw()
        tensor([[0.]])
        """
        self.num_generated = 0
        return self

    def fast_forward(self, n: int) -> Self:
        """Skip `n` points.

        >>> rushlight.quasirandom.SobolEngine(1).fast_forward(2).draw()
        tensor([[0.7500]])
        """
        if not 0 <= n <= (left := (1 << _BITS) - self.num_generated):
            raise ValueError(f"SobolEngine: n is {n}, but it must be from 0 to the {left} left")
        self.num_generated += n
        return self

    def __repr__(self) -> str:
        scramble = ", scramble=True" if self.scramble else ""
        seed = "" if self.seed is None else f", seed={self.seed}"
        return f"{type(self).__name__}(dimension={self.dimension}{scramble}{seed})"
