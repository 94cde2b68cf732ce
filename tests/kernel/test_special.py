"""The rarer special functions against mpmath, and at their edges against PyTorch.

python tests/kernel/test_special.py    # prints the worst errors over many more points
"""

import math

import mpmath as mp
import numpy as np
import pytest
import torch

import rushlight
from support import both


def even(low, high):
    return lambda random, count: random.uniform(low, high, count)


def decades(low, high):
    return lambda random, count: 10 ** random.uniform(low, high, count)


def whole(low, high):
    return lambda random, count: random.integers(low, high, count).astype(float)


def ndtri(p):
    tail = min(p, 1 - p)
    guess = -mp.sqrt(-2 * mp.log(2 * tail))
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / tail), guess) * mp.sign(0.5 - p)


def log_ndtr(x):
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


def envelope(x):
    """Errors in what oscillates are measured against its height."""
    return 1 / math.sqrt(1 + abs(x))


WAVES, POSITIVE = (
    [[even(0, 7)], [even(5, 40)], [decades(-9, 9)]],
    [[even(0, 3)], [decades(-9, 2.8)]],
)
GAMMAS = [[even(0, 3), even(0, 4)], [even(0, 20), even(0, 30)], [decades(-9, 0), decades(-5, 1)]]
GAMMAS += [[even(16, 40), even(2, 120)], [even(9000, 9100), even(8700, 9400)]]
# The name, the exact function, the ranges of its operands, the bound in ULP, and the envelope.
CASES = [
    ("erfcx", lambda x: mp.erfc(x) * mp.exp(x * x), [[even(-9, 30)], [decades(-9, 9)]], 6, None),
    ("log_ndtr", log_ndtr, [[even(-5, 5)], [even(-40, 12)]], 8, None),
    ("ndtri", ndtri, [[even(0, 1)], [decades(-37, 0)], [decades(-300, -30)]], 6, None),
    ("i0e", lambda x: mp.besseli(0, x) / mp.exp(abs(x)), [[even(-30, 30)], *POSITIVE], 8, None),
    ("i1", lambda x: mp.besseli(1, x), [[even(-30, 30)], *POSITIVE], 24, None),
    ("i1e", lambda x: mp.besseli(1, x) / mp.exp(abs(x)), [[even(-30, 30)], *POSITIVE], 24, None),
    ("bessel_j0", mp.j0, [[even(-9, 0)], *WAVES], 12, envelope),
    ("bessel_j1", mp.j1, [[even(-9, 0)], *WAVES], 12, envelope),
    ("bessel_y0", lambda x: mp.bessely(0, x), WAVES, 12, envelope),
    ("bessel_y1", lambda x: mp.bessely(1, x), WAVES, 12, envelope),
    ("modified_bessel_k0", lambda x: mp.besselk(0, x), POSITIVE, 6, None),
    ("modified_bessel_k1", lambda x: mp.besselk(1, x), POSITIVE, 6, None),
    ("scaled_modified_bessel_k0", lambda x: mp.besselk(0, x) * mp.exp(x), POSITIVE, 6, None),
    ("scaled_modified_bessel_k1", lambda x: mp.besselk(1, x) * mp.exp(x), POSITIVE, 6, None),
    ("airy_ai", mp.airyai, [[even(-5, 0)], [even(-9, -4)]], 40, envelope),
    ("airy_ai", mp.airyai, [[even(0, 2)], [even(0, 9)]], 40, None),
    ("zeta", mp.zeta, [[even(1, 30), even(0, 30)], [even(1, 4), decades(-3, 4)]], 32, None),
    ("zeta", mp.zeta, [[lambda *given: whole(1, 6)(*given) * 2, even(-30, 0)]], 32, None),
    ("gammainc", lambda a, x: mp.gammainc(a, 0, x, regularized=True), GAMMAS, 200, None),
    ("gammaincc", lambda a, x: mp.gammainc(a, x, regularized=True), GAMMAS, 200, None),
    ("chebyshev_polynomial_t", lambda x, n: mp.chebyt(n, x), [[even(-1, 1), whole(0, 99)]], 200, 1),
    ("chebyshev_polynomial_u", lambda x, n: mp.chebyu(n, x), [[even(-2, 2), whole(0, 40)]], 200, 1),
    ("legendre_polynomial_p", lambda x, n: mp.legendre(n, x), [[even(-1, 1), whole(0, 99)]], 99, 1),
]


def worst_error(case, dtype, count):
    name, exact, ranges, _, height = case
    random = np.random.default_rng(0)
    rows = np.hstack([[draw(random, count) for draw in each] for each in ranges]).astype(dtype)
    rows = rows[:, rows[0] != 0]
    results = getattr(rushlight.special, name)(*map(rushlight.tensor, rows)).tolist()
    errors, limits = [], np.finfo(dtype)
    with mp.workprec(300 if name in ("erfcx", "ndtri", "zeta") else 90):
        for result, operands in zip(results, rows.T.tolist(), strict=True):
            wanted = exact(*map(mp.mpf, operands))
            size = max(abs(wanted), height(*operands) if callable(height) else height or 0)
            if size < float(limits.max):
                errors.append(float(abs(result - wanted) / float(np.spacing(dtype(size)))))
    return np.max(errors)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_accuracy(case, dtype):
    assert worst_error(case, dtype, 12) <= case[3]


EDGES = torch.tensor(
    [-30, -2, -1, -0.5, -0.0, 0, 1e-300, 0.5, 1, 2, 30, 800, math.nan], dtype=float
)
ENDS = torch.tensor([-math.inf, math.inf], dtype=float)


@pytest.mark.parametrize("name", sorted({case[0] for case in CASES if len(case[2][0]) == 1}))
def test_edges(name):
    points = EDGES if name == "airy_ai" else torch.cat([EDGES, ENDS])
    # PyTorch's Bessel functions of the first two kinds are good to only six digits or so.
    loose = {"rtol": 1e-7, "atol": 2e-5} if name.startswith("bessel") else {}
    both(lambda t, x: getattr(t.special, name)(x), points, **loose)


def test_edges_of_two_operands():
    a, x = torch.cartesian_prod(*[torch.cat([EDGES[:-1], ENDS])] * 2).T
    both(lambda t, a, x: (t.igamma(a, x), t.igammac(a, x), t.special.xlog1py(a, x)), a, x)
    both(lambda t, s, q: t.special.zeta(s[:, None], q), EDGES[:-2], EDGES)


@pytest.mark.parametrize("order", [13, 40])
def test_polygamma_of_a_high_order(order):
    points = torch.tensor([-2.3, 0.7, 3, 50], dtype=float)
    both(lambda t, x: t.polygamma(order, x), points, rtol=1e-12, atol=0)


def test_derivatives_that_opinfo_leaves_out():
    def gradients(t, a, x):
        x.requires_grad_()
        results = t.igamma(a, x), t.igammac(a, x), t.special.zeta(a + 1, x)
        return [t.autograd.grad(each.sum(), x)[0] for each in results]

    both(gradients, *torch.rand(2, 9, dtype=float) * 5)
    a = rushlight.ones(2, requires_grad=True)
    with pytest.raises(NotImplementedError, match="igamma"):
        a.igamma(rushlight.ones(2)).sum().backward()


def test_a_vast_degree_returns():
    x = rushlight.tensor([0.5, 1.0])
    assert rushlight.special.chebyshev_polynomial_t(x.double(), 6e6).round().tolist() == [1, 1]
    assert rushlight.special.legendre_polynomial_p(x, 1e15).isnan().all()


if __name__ == "__main__":
    for case in CASES:
        print(case[0], *[f"{worst_error(case, t, 400):.1f}" for t in (np.float32, np.float64)])
