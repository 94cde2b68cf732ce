"""Distributions to test, each made from a library's package and a function that makes tensors."""

import numpy as np

REAL, POSITIVE, CHANCE = [-1.5, 0.25, 2.0], [0.6, 2.5, 5.5], [0.1, 0.45, 0.8]
OTHER = [[1.25], [4.5]]
WEIGHTS = [[0.2, 0.5, 0.3], [3.0, 1.0, 2.0]]
FACTOR = np.array([[1.0, 0, 0], [0.5, 2.0, 0], [-0.25, 0.75, 0.5]])
FACTORS = np.stack([FACTOR, FACTOR.T[::-1, ::-1] * 1.5])
LOW_RANK = [[0.5, -1.0], [1.5, 0.25], [0.0, 2.0]]


def squared(factor):
    return factor @ factor.mT


def _located(name):
    return lambda d, t: getattr(d, name)(t(REAL), t(OTHER))


def _positive(name, count):
    return lambda d, t: getattr(d, name)(*map(t, (POSITIVE, OTHER)[:count]))


def _by_odds(name, probs, *leading):
    def maker(form, values):
        def make(d, t):
            module, _, kind = name.rpartition(".")
            given = [each if isinstance(each, int) else t(each) for each in leading]
            return getattr(getattr(d, module) if module else d, kind)(*given, **{form: t(values)})

        return make

    logits = REAL if probs is CHANCE else np.log(WEIGHTS) + 1
    return {name: maker("probs", probs), f"{name} by logits": maker("logits", logits)}


CASES = {
    **{name: _located(name) for name in ("Normal", "Laplace", "Cauchy", "Gumbel", "LogNormal")},
    **{name: _located(name) for name in ("LogisticNormal", "VonMises")},
    **{name: _positive(name, 1) for name in ("Exponential", "Chi2", "HalfNormal", "HalfCauchy")},
    **{name: _positive(name, 1) for name in ("Poisson", "Dirichlet")},
    **{name: _positive(name, 2) for name in ("Gamma", "Beta", "InverseGamma", "FisherSnedecor")},
    **{name: _positive(name, 2) for name in ("Weibull", "Pareto", "Kumaraswamy")},
    **_by_odds("Bernoulli", CHANCE),
    **_by_odds("Geometric", CHANCE),
    **_by_odds("ContinuousBernoulli", CHANCE),
    **_by_odds("Binomial", CHANCE, 6),
    **_by_odds("NegativeBinomial", CHANCE, OTHER),
    **_by_odds("Categorical", WEIGHTS),
    **_by_odds("OneHotCategorical", WEIGHTS),
    **_by_odds("OneHotCategoricalStraightThrough", WEIGHTS),
    **_by_odds("Multinomial", WEIGHTS, 5),
    **_by_odds("RelaxedBernoulli", CHANCE, 0.9),
    **_by_odds("RelaxedOneHotCategorical", WEIGHTS, 0.9),
    **_by_odds("relaxed_bernoulli.LogitRelaxedBernoulli", CHANCE, 0.7),
    **_by_odds("relaxed_categorical.ExpRelaxedCategorical", WEIGHTS, 0.7),
    "Uniform": lambda d, t: d.Uniform(t([0.1, 0.2, 0.3]), t([[0.5], [0.9]])),
    "StudentT": lambda d, t: d.StudentT(t([0.8, 1.5, 6.0]), t(REAL), t(OTHER)),
    "GeneralizedPareto": lambda d, t: d.GeneralizedPareto(t(REAL), t(OTHER), t([-0.3, 0.2, 0.7])),
    "LKJCholesky": lambda d, t: d.LKJCholesky(4, t(POSITIVE)),
    "MultivariateNormal": lambda d, t: d.MultivariateNormal(t(WEIGHTS), squared(t(FACTOR))),
    "MultivariateNormal by precision": lambda d, t: d.MultivariateNormal(
        t(REAL), precision_matrix=squared(t(FACTORS))
    ),
    "MultivariateNormal by factor": lambda d, t: d.MultivariateNormal(
        t(WEIGHTS), scale_tril=t(FACTORS[:, None]).tril()
    ),
    "LowRankMultivariateNormal": lambda d, t: d.LowRankMultivariateNormal(
        t(REAL), t(LOW_RANK), t(WEIGHTS)
    ),
    "Wishart": lambda d, t: d.Wishart(t([3.5, 7.0]), squared(t(FACTOR))),
    "Wishart by precision": lambda d, t: d.Wishart(t(6.0), precision_matrix=squared(t(FACTORS))),
    "Independent": lambda d, t: d.Independent(d.Normal(t(REAL), t(OTHER)), 1),
    "MixtureSameFamily": lambda d, t: d.MixtureSameFamily(
        d.Categorical(t(WEIGHTS)), d.Normal(t(REAL), t(OTHER))
    ),
    "MixtureSameFamily of vectors": lambda d, t: d.MixtureSameFamily(
        d.Categorical(t([1.0, 2.0])), d.Dirichlet(t(WEIGHTS))
    ),
    "TransformedDistribution": lambda d, t: d.TransformedDistribution(
        d.Normal(t(REAL), t(0.5)), [d.TanhTransform(), d.AffineTransform(t(OTHER), t(-2.0))]
    ),
    "TransformedDistribution of matrices": lambda d, t: d.TransformedDistribution(
        d.Normal(t(WEIGHTS), t(0.5)), [d.CorrCholeskyTransform()]
    ),
}


# PyTorch's trigamma, and so its gradient of `digamma`, has only nine digits.
CLOSE = {"rtol": 2e-8, "atol": 1e-9}


def built(library, make, dtype=None):
    """Return something made with tensors that need gradients, and those tensors."""
    leaves = []

    def leaf(values):
        leaves.append(library.tensor(values, dtype=dtype or library.float64, requires_grad=True))
        return leaves[-1]

    return make(library.distributions, leaf), leaves


def with_gradients(library, result, leaves):
    """Return a result, and the gradients of an uneven sum of its finite elements."""
    if not result.requires_grad or not result.isfinite().all():
        return [result.detach()]
    weights = library.arange(1, result.numel() + 1, dtype=result.dtype).view(result.shape)
    found = library.autograd.grad(
        result, leaves, weights, retain_graph=True, allow_unused=True, materialize_grads=True
    )
    return [result.detach(), *found]


def outcome(library, compute, leaves):
    try:
        return with_gradients(library, compute(), leaves)
    except NotImplementedError:
        return ["not implemented"]
