"""Samplers by goodness of fit, with fixed seeds, and the gradients of samples."""

import math

import numpy as np
import pytest
import torch
from scipy import special, stats

import rushlight
from distributions.cases import CASES, built
from support import same

COUNT = 2000
# With some 400 comparisons, a correct sampler passes for nearly every seed.
UNLIKELY = 1e-5


@pytest.fixture(autouse=True)
def seeded():
    rushlight.manual_seed(0)
    torch.manual_seed(0)


@pytest.mark.parametrize("name", [n for n in CASES if "logits" not in n and n != "LKJCholesky"])
def test_samples_are_distributed_as_pytorchs(name, in_float64):
    """Compare each element, and the density, which shows how the elements depend on each other."""
    ours, theirs = (built(library, CASES[name])[0] for library in (rushlight, torch))
    columns = []
    for sample in torch.from_numpy(ours.sample((COUNT,)).cpu().numpy()), theirs.sample((COUNT,)):
        both = sample.reshape(COUNT, -1), theirs.log_prob(sample).detach().reshape(COUNT, -1)
        columns.append(torch.cat(both, 1).numpy().round(9))
    assert stats.ks_2samp(*columns, method="asymp").pvalue.min() > UNLIKELY


@pytest.mark.parametrize("concentration", [0.5, 3.0])
def test_every_correlation_of_an_lkj_sample_is_a_beta_variable(concentration):
    """PyTorch's samples fail this from the third row on."""
    factors = rushlight.distributions.LKJCholesky(4, concentration).sample((COUNT,))
    correlations = (factors @ factors.mT).cpu().numpy()[:, *np.tril_indices(4, -1)]
    model = stats.beta(concentration + 1, concentration + 1, loc=-1, scale=2)
    assert stats.kstest(correlations, model.cdf).pvalue.min() > UNLIKELY


def doubles(value, count=15_000):
    return rushlight.full((count,), value, dtype=rushlight.float64)


@pytest.mark.parametrize("shape", [0.02, 0.5, 1.0, 3.0, 1e4, 1e12])
def test_gamma(shape):
    samples = rushlight._standard_gamma(doubles(shape)).cpu().numpy()
    assert stats.kstest(samples, stats.gamma(shape).cdf).pvalue > UNLIKELY


@pytest.mark.parametrize("concentration", [1e-9, 0.3, 4.0, 1e3, 1e12])
def test_von_mises(concentration):
    samples = rushlight.distributions.VonMises(0, doubles(concentration)).sample().cpu().numpy()
    assert stats.kstest(samples, stats.vonmises(concentration).cdf).pvalue > UNLIKELY


@pytest.mark.parametrize(
    ("count", "p"), [(1, 0.5), (19, 0.5), (20, 0.5), (50, 0.9), (200, 0.3), (1e9, 1e-9), (1e9, 0.7)]
)
def test_binomial(count, p):
    samples, model = (
        rushlight.binomial(doubles(count), doubles(p)).cpu().numpy(),
        stats.binom(count, p),
    )
    spread = model.cdf(samples - 1) + model.pmf(samples) * np.random.default_rng(0).random(15_000)
    assert stats.kstest(spread, "uniform").pvalue > UNLIKELY


def test_edges():
    counts, chances = [3.0, -1, 0, 2.5, 4, 4], [2.0, 0.5, 0.5, 1, -1, math.nan]
    same(*(x.binomial(x.tensor(counts), x.tensor(chances)) for x in (rushlight, torch)))
    shapes = [0.0, -1, 1e-30, math.inf]
    same(*(x._standard_gamma(x.tensor(shapes)) for x in (rushlight, torch)), exact=True)
    with pytest.raises(ValueError, match="floating-point"):
        rushlight.binomial(rushlight.tensor([1]), rushlight.tensor([0.5]))


def test_tiny_concentrations_choose_a_corner():
    samples = rushlight.distributions.Dirichlet(rushlight.tensor([1e-6, 3e-6])).sample((COUNT,))
    assert (samples.amax(-1) > 0.99).all()
    assert samples[:, 0].mean().item() == pytest.approx(0.25, abs=0.04)


def test_samples_do_not_depend_on_the_size():
    def first(count):
        generator = rushlight.Generator().manual_seed(1)
        return rushlight._standard_gamma(doubles(0.7, count), generator)[:5]

    assert first(5).equal(first(200_000))


QUANTILES = np.array([1e-5, 0.01, 0.3, 0.5, 0.6, 0.9, 1 - 1e-6])


def slope(quantile, parameter):
    """Differentiate by central differences of fourth order."""
    step = parameter * 1e-4
    near, far = (quantile(parameter + n * step) - quantile(parameter - n * step) for n in (1, 2))
    return (8 * near - far) / (12 * step)


@pytest.mark.parametrize("shape", [0.05, 0.9, 1.0, 2.0, 30.0, 5e3, 9e5, 2e6])
def test_gamma_gradient(shape):
    samples = rushlight.tensor(special.gammaincinv(shape, QUANTILES))
    expected = slope(lambda a: special.gammaincinv(a, QUANTILES), shape)
    found = rushlight._standard_gamma_grad(doubles(shape, 7), samples)
    np.testing.assert_allclose(found.cpu().numpy(), expected, rtol=2e-7)


@pytest.mark.parametrize("a", [0.2, 1.0, 7.0, 4e3, 3e6])
@pytest.mark.parametrize("b", [0.9, 1.0, 3.0, 9e5, 5e6])
def test_beta_gradient(a, b):
    quantiles = QUANTILES[:-1]
    samples = rushlight.tensor(special.betaincinv(a, b, quantiles))
    # Whichever of a sample and its complement is smaller has the digits.
    rising = slope(lambda a: special.betaincinv(a, b, quantiles), a)
    falling = slope(lambda a: special.betainccinv(b, a, quantiles), a)
    found = rushlight._dirichlet_grad(samples, doubles(a, 6), doubles(a + b, 6)) * (1 - samples)
    np.testing.assert_allclose(found.cpu().numpy(), rising if a < b else -falling, rtol=1e-6)


def test_gradients_of_samples_are_pytorchs_for_the_same_samples():
    """PyTorch's are from fitted approximations, hence the tolerance."""
    alpha = rushlight.tensor([0.5, 2.0, 9.0], requires_grad=True)
    theirs, weights = torch.tensor([0.5, 2.0, 9.0]), [1.0, -2.0, 0.5]
    sample = rushlight.distributions.Gamma(alpha, 1).rsample()
    (found,) = rushlight.autograd.grad(sample.sum(), alpha)
    same(found, torch._standard_gamma_grad(theirs, torch.tensor(sample.tolist())), rtol=2e-3)
    sample = rushlight.distributions.Dirichlet(alpha).rsample()
    (found,) = rushlight.autograd.grad(sample, alpha, rushlight.tensor(weights))
    backward = torch.distributions.dirichlet._Dirichlet_backward
    same(found, backward(torch.tensor(sample.tolist()), theirs, torch.tensor(weights)), rtol=5e-3)


@pytest.mark.parametrize(
    "name",
    [
        *("Normal", "Laplace", "Uniform", "Gumbel", "Exponential", "Gamma", "Beta", "Dirichlet"),
        *("Chi2", "HalfNormal", "Kumaraswamy", "ContinuousBernoulli", "Wishart"),
        *("MultivariateNormal", "LowRankMultivariateNormal"),
    ],
)
def test_gradients_of_samples_average_to_those_of_the_moments(name):
    dist, leaves = built(rushlight, CASES[name])
    weights = rushlight.linspace(1, 2, dist.mean.numel()).view(dist.mean.shape)
    found, expected = (
        rushlight.autograd.grad((squares * weights).sum(), leaves, retain_graph=True)
        for squares in (dist.rsample((COUNT,)).square().mean(0), dist.variance + dist.mean**2)
    )
    found, expected = (rushlight.cat([x.flatten() for x in each]) for each in (found, expected))
    assert (found - expected).norm() < 0.1 * expected.norm()
