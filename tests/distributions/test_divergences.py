"""Every divergence that PyTorch has a formula for."""

import pytest
import torch

import rushlight
from distributions.cases import (
    CASES,
    CLOSE,
    FACTOR,
    LOW_RANK,
    POSITIVE,
    REAL,
    built,
    outcome,
    squared,
)
from support import same
from twins import LIBRARIES, agree

MAKERS = CASES | {
    "Wishart": lambda d, t: d.Wishart(t(7.0), squared(t(FACTOR))),
    "LowRankMultivariateNormal": lambda d, t: d.LowRankMultivariateNormal(
        t(REAL), t(LOW_RANK), t(POSITIVE)
    ),
    "Pareto": lambda d, t: d.Pareto(t([0.05, 0.2, 1.5]), t([[2.5], [4.0]])),
    "TransformedDistribution": CASES["LogNormal"],
}
PAIRS = sorted((p.__name__, q.__name__) for p, q in torch.distributions.kl._KL_REGISTRY)


def divergence(library, p, q):
    def make(d, t):
        return MAKERS[p](d, t), MAKERS[q](d, lambda values: t(values) * 0.9)

    pair, leaves = built(library, make)
    return outcome(library, lambda: library.distributions.kl_divergence(*pair), leaves)


def test_the_same_pairs_are_registered():
    ours = rushlight.distributions.kl._KL_REGISTRY
    assert sorted((p.__name__, q.__name__) for p, q in ours if "Own" not in f"{p}{q}") == PAIRS


@pytest.mark.parametrize(("p", "q"), [pair for pair in PAIRS if "ExponentialFamily" not in pair])
def test_against_pytorch(p, q):
    ours, theirs = (divergence(library, p, q) for library in LIBRARIES)
    if theirs[0].isinf().all():  # PyTorch may then leave out the batch of `q`.
        theirs[0] = theirs[0].expand(ours[0].shape)
    same(ours, theirs, **CLOSE)


def test_by_the_log_normaliser():
    """PyTorch's gradients for `p` are cut off here, so the closed forms check ours."""
    same(*(divergence(library, "Wishart", "Wishart")[0] for library in LIBRARIES), **CLOSE)
    d = rushlight.distributions
    (p, q), leaves = built(rushlight, lambda d, t: (CASES["Gamma"](d, t), d.Gamma(t(2.0), t(3.0))))
    general = d.kl._KL_REGISTRY[d.ExponentialFamily, d.ExponentialFamily]
    for ways in (
        (lambda: general(p, q), lambda: d.kl_divergence(p, q)),
        (lambda: d.ExponentialFamily.entropy(p), p.entropy),
    ):
        rushlight.testing.assert_close(*(outcome(rushlight, way, leaves) for way in ways))


@pytest.mark.parametrize(
    "text",
    [
        "d.Bernoulli(t([0.0, 0.5, 1.0, 0.0])), d.Bernoulli(t([0.0, 0.0, 0.0, 1.0]))",
        "d.Categorical(t([[0.0, 1.0], [0.5, 0.5]])), d.Categorical(t([0.0, 1.0]))",
        "d.Binomial(t([2, 3]), t(0.5)), d.Binomial(2, 0.25)",
        "d.Uniform(t([-1.0, 0.0, 0.5]), 1), d.Exponential(2)",
        "d.Uniform(0, t([0.5, 1.0, 2.0])), d.Beta(2, 3)",
        "d.Beta(2, 3), d.Uniform(t([-1.0, 0.0, 0.5]), 1)",
        "d.Pareto(1, t([0.5, 1.5, 3.0])), d.Normal(0, 1)",
        "d.Pareto(1, t([0.5, 1.5])), d.Gamma(2, 1)",
        "d.Chi2(3), d.Exponential(2)",
    ],
)
def test_edges(text):
    agree(
        lambda x: x.distributions.kl_divergence(*eval(text, {"d": x.distributions, "t": x.tensor}))
    )


def test_the_most_specific_formula_wins_and_ties_warn():
    d = rushlight.distributions
    own = type("Own", (d.Normal,), {"__module__": __name__})
    pair = own(0, 1), own(1, 1)
    assert d.kl_divergence(*pair) == 0.5
    d.register_kl(own, d.Normal)(lambda p, q: "left")
    assert d.kl_divergence(*pair) == "left"
    d.register_kl(d.Normal, own)(lambda p, q: "right")
    with pytest.warns(RuntimeWarning, match=r"register_kl\(Own, Own\)"):
        assert d.kl_divergence(*pair) == "left"
