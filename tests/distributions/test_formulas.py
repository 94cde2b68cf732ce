"""Densities, moments and the rest, with their gradients, shapes and errors, against PyTorch's."""

import copy
import importlib
import inspect
import io
import math
import pickle
import pkgutil
import re

import pytest
import torch

import rushlight
from distributions.cases import CASES, CLOSE, built, outcome
from support import convert, counting, same
from twins import LIBRARIES, agree, given

# PyTorch fits Bessel functions with polynomials that are good to seven digits.
LOOSE = {"VonMises": {"rtol": 1e-5, "atol": 1e-5}}
# PyTorch gives NaN for the first, and raises for the second. Tests below check ours.
FAULTS = {("Kumaraswamy", False): "mode", ("Kumaraswamy", True): "mode"}
FAULTS |= {(name, True): "entropy" for name in ("Multinomial", "Multinomial by logits")}
ATTRIBUTES = "mean mode variance stddev probs logits covariance_matrix precision_matrix scale_tril"


def facts(library, name, values, batch=None):
    made, leaves = built(library, CASES[name])
    dist = made if batch is None else made.expand(batch)
    values = convert(values, {}) if library is rushlight else values.clone()
    units = library.linspace(0.1, 0.9, 4, dtype=library.float64).view(4, *[1] * (values.dim() - 1))
    if not dist.support.is_discrete and not dist.event_shape:
        leaves = [*leaves, values.requires_grad_()]
    questions = {
        **{n: lambda n=n: getattr(dist, n) for n in ATTRIBUTES.split() if hasattr(type(dist), n)},
        "log_prob": lambda: dist.log_prob(values),
        "cdf": lambda: dist.cdf(values),
        "icdf": lambda: dist.icdf(units),
        "entropy": dist.entropy,
        "enumerate_support": dist.enumerate_support,
        "enumerate_support alone": lambda: dist.enumerate_support(False),
    }
    if unanswered := FAULTS.get((name, batch is not None)):
        del questions[unanswered]
    found = {"repr": [repr(dist), re.sub(r"grad_fn=<\w+>", "", repr(dist.arg_constraints))]}
    found |= {question: outcome(library, ask, leaves) for question, ask in questions.items()}
    flags = dist.has_rsample, dist.has_enumerate_support, type(dist.support).__name__
    return found | {"shapes": [tuple(dist.batch_shape), tuple(dist.event_shape), flags]}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("is_expanded", [False, True])
def test_against_pytorch(name, is_expanded, in_float64):
    torch.manual_seed(0)
    dist = built(torch, CASES[name])[0]
    batch = torch.Size((2, *dist.batch_shape)) if is_expanded else None
    values = (dist.expand(batch) if is_expanded else dist).sample((4,))
    ours, theirs = (facts(library, name, values, batch) for library in LIBRARIES)
    wrong = []
    for question in theirs:
        try:
            same(ours[question], theirs[question], **LOOSE.get(name, CLOSE))
        except AssertionError as error:
            wrong.append(f"{question}: {error}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("name", CASES)
def test_samples_have_pytorchs_shapes_and_types_and_survive_pickling(name):
    (ours, _), (theirs, _) = (built(library, CASES[name], library.float32) for library in LIBRARIES)
    for shape in (), (2, 1):
        sample, expected = ours.sample(shape), theirs.sample(shape)
        assert (sample.shape, str(sample.dtype)) == (expected.shape, str(expected.dtype))
        assert not sample.requires_grad
        assert ours.support.check(sample).all()
    assert not ours.has_rsample or ours.rsample().requires_grad
    assert str(ours.log_prob(sample).dtype) == "torch.float32"
    plain = CASES[name](rushlight.distributions, lambda x: rushlight.tensor(x).float())
    for twin in pickle.loads(pickle.dumps(plain)), copy.deepcopy(plain):
        rushlight.testing.assert_close(twin.log_prob(sample), plain.log_prob(sample))


@pytest.mark.parametrize(
    "module", [each.name for each in pkgutil.iter_modules(torch.distributions.__path__)]
)
def test_modules_have_pytorchs_names_and_signatures(module):
    ours, theirs = (
        importlib.import_module(f"{x.__name__}.distributions.{module}") for x in LIBRARIES
    )
    assert sorted(ours.__all__) == sorted(theirs.__all__)
    for name in theirs.__all__:
        mine, model = getattr(ours, name), getattr(theirs, name)
        if inspect.isclass(model) or inspect.isfunction(model):
            assert mine.__module__ == model.__module__.replace("torch", "rushlight")
            assert [*inspect.signature(mine).parameters] == [*inspect.signature(model).parameters]
        if inspect.isclass(model):
            assert [n for n in dir(model) if n[0] != "_" and not hasattr(mine, n)] == []


EDGES = [
    "d.Bernoulli(t([0.0, 0.5, 1.0])).mode",
    "d.Bernoulli(t([0.0, 1.0])).log_prob(t([[0.0], [1.0]]))",
    "d.Bernoulli(t([0.0, 1.0])).entropy()",
    "d.Binomial(3, t([0.0, 1.0])).log_prob(t([[0.0], [3.0]]))",
    "d.Binomial(t([0, 4]), t([0.3, 0.5])).log_prob(t([0, 2]))",
    "d.Geometric(t([1.0])).log_prob(t([0.0, 1.0]))",
    "d.NegativeBinomial(t([0.0]), t([0.3])).log_prob(t([0.0, 1.0]))",
    "d.Poisson(t([0.0])).log_prob(t([0.0, 1.0]))",
    "d.Categorical(logits=t([0.0, -math.inf, 1.0])).entropy()",
    "d.Categorical(t([0.0, 1.0])).log_prob(t([0.0, 1.0]))",
    "d.Multinomial(2, logits=t([0.0, -math.inf])).log_prob(t([[2.0, 0.0], [1.0, 1.0]]))",
    "d.Dirichlet(t([[0.5, 0.7], [1.0, 1.0], [0.5, 3.0]])).mode",
    "d.Beta(t([1.0, 2.0, 0.5]), 1).log_prob(t([[0.0], [1.0]]))",
    "d.Gamma(t([0.5, 1.0, 2.0]), 1).log_prob(0)",
    "d.Uniform(0, 1, validate_args=False).log_prob(t([-1.0, 0.0, 1.0]))",
    "d.HalfNormal(1, validate_args=False).log_prob(t([-1.0, 0.0]))",
    "d.HalfCauchy(1, validate_args=False).log_prob(2.0)",
    "d.Normal(0, 2, validate_args=False).log_prob(1.5)",
    "d.Normal(t([0, 1]), t([1, 2])).log_prob(t([1, 1]))",
    "d.Normal(t([]), 1).sample((2,))",
    "d.MultivariateNormal(t([0.0]), t([[2.0]]).double()).log_prob(t([1.0]))",
    "d.MultivariateNormal(t([0.0]), t([[2.0]])).log_prob(t([1.0]).double())",
    "d.GeneralizedPareto(0, 2, 0).log_prob(t([0.0, 3.0]))",
    "d.GeneralizedPareto(0, 2, 0).icdf(t([0.0, 0.5]))",
    "d.ContinuousBernoulli(t([0.5, 0.5005])).log_prob(t([0.0, 0.3]))",
    "d.ContinuousBernoulli(t([0.0, 0.5, 0.5005, 1.0])).mean",
    "d.ContinuousBernoulli(t([0.5, 0.4995])).variance",
    "d.LogisticNormal(0, 1).log_prob(t([0.25, 0.75]))",
    "d.VonMises(0, t([1e-3, 500.0])).log_prob(t(1.0))",
    "d.ExponentialFamily.entropy(d.Gamma(t([0.5, 2.0]), 3))",
    "d.utils.vec_to_tril_matrix(t([1.0, 2.0, 3.0]), -1)",
    "d.utils.vec_to_tril_matrix(t([1.0] * 8), 1)",
    "d.utils.tril_matrix_to_vec(t([[1, 2], [3, 4]]), 1)",
    "d.utils.broadcast_all(1, t([1, 2]), 2.5)",
]


@pytest.mark.parametrize("text", EDGES)
def test_edges(text):
    agree(lambda x: eval(text, {"d": x.distributions, "t": x.tensor, "math": math}))


REFUSED = [
    "d.Normal(0, -1.0)",
    "d.Normal(t([0.0, math.nan]), 1)",
    "d.Normal(0, 1).log_prob(1.0)",
    "d.Normal(t([0.0, 1.0]), 1).log_prob(t([1.0] * 3))",
    "d.Dirichlet(t([1.0, 1.0])).log_prob(t([1.0] * 3))",
    "d.Gamma(1, 1).log_prob(t(-1.0))",
    "d.Uniform(1, 0)",
    "d.Bernoulli()",
    "d.Bernoulli(0.5, 0.0)",
    "d.Categorical(t(1.0))",
    "d.Categorical(t([-1.0, 2.0]))",
    "d.Categorical(t([1.0, 2.0])).log_prob(t(2))",
    "d.MultivariateNormal(t([0.0]))",
    "d.MultivariateNormal(t([0.0]), t([[-1.0]]))",
    "d.MultivariateNormal(t([0.0]), t([1.0]))",
    "d.LowRankMultivariateNormal(t([0.0]), t([[1.0]]), t([1.0, 1.0]))",
    "d.Wishart(0.5, t([[1.0, 0.0], [0.0, 1.0]]))",
    "d.LKJCholesky(1)",
    "d.Independent(d.Normal(0, 1), 1)",
    "d.TransformedDistribution(d.Normal(0, 1), 3)",
    "d.TransformedDistribution(d.Normal(0, 1), d.StickBreakingTransform())",
    "d.Binomial(t([1, 2]), t(0.5)).enumerate_support()",
    "d.Multinomial(t(1), t([0.5]))",
    "d.biject_to(d.constraints.boolean)",
    "d.constraints.dependent.event_dim",
    "d.constraints.real_vector.check(t(1.0))",
    "d.kl_divergence(d.Cauchy(0, 1), d.Normal(0, 1))",
    "type('Own', (d.Normal,), {'__init__': lambda s: d.Normal.__init__(s, 0, 1)})().expand([2])",
]


@pytest.mark.parametrize("text", REFUSED)
def test_errors_are_pytorchs(text):
    errors = []
    for x in LIBRARIES:
        with pytest.raises((ValueError, NotImplementedError)) as caught:
            eval(text, {"d": x.distributions, "t": x.tensor, "math": math})
        errors.append((caught.type, str(caught.value)))
    assert errors[0] == errors[1]


def test_where_pytorch_has_no_answer():
    d, ones = rushlight.distributions, rushlight.ones(2)
    bump, grid = d.Kumaraswamy(2, 3), rushlight.linspace(0.001, 0.999, 999)
    assert abs(bump.mode - grid[bump.log_prob(grid).argmax()]) < 0.001
    assert d.Multinomial(3, ones).expand([1]).entropy() == d.Multinomial(3, ones).entropy()
    assert d.MultivariateNormal(ones, ones.diag()).log_prob(rushlight.ones(0, 2)).shape == (0,)


def test_validation_sees_every_sample_of_a_vmap():
    def density(library, scales):
        normal = library.distributions.Normal
        slope = library.func.grad(lambda scale: normal(0, scale).log_prob(scale.detach() * 2))
        return library.vmap(slope)(library.tensor(scales))

    for _ in range(4):  # Later calls are replayed.
        agree(lambda library: density(library, [1.0, 2.0]))
        with pytest.raises(ValueError, match="Expected parameter scale"):
            density(rushlight, [1.0, -2.0])


def test_validation_can_be_turned_off(request):
    d = rushlight.distributions
    request.addfinalizer(lambda: d.Distribution.set_default_validate_args(True))
    assert d.Exponential(1, validate_args=False).expand([1]).log_prob(rushlight.tensor(-1.0)) == 1
    d.Distribution.set_default_validate_args(False)
    assert d.Normal(0, -1).stddev == -1
    with pytest.raises(ValueError, match="scale"):
        d.Normal(0, -1, validate_args=True)


@pytest.mark.parametrize(("writer", "reader"), [LIBRARIES, LIBRARIES[::-1]])
def test_files_open_in_the_other_library(writer, reader):
    d, ones = writer.distributions, writer.ones(2)
    saved = [d.Beta(ones, 3), d.Categorical(logits=writer.ones(2, 3)), d.LogNormal(ones, 2)]
    writer.save([*saved, d.constraints.interval(0, 2)], file := io.BytesIO())
    loaded = reader.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert reader.distributions.biject_to(loaded.pop())(reader.zeros(())) == 1
    for old, new in zip(saved, loaded, strict=True):
        assert type(new) is getattr(reader.distributions, type(old).__name__)
        assert new.expand([3, 2]).entropy()[0].tolist() == pytest.approx(old.entropy().tolist())


def test_a_large_log_likelihood_is_one_pass():
    loc, values = rushlight.randn(2, 300_000).unbind()
    rushlight.evaluate(loc, values)
    with counting() as grown:
        rushlight.distributions.Normal(loc, 2, validate_args=False).log_prob(values).sum().item()
    assert grown["bytes_allocated"] < 100_000


@pytest.mark.parametrize("name", ["Normal", "Beta", "StudentT", "NegativeBinomial", "Categorical"])
def test_fused_densities_and_gradients(name, in_float64):
    torch.manual_seed(0)
    values = built(torch, CASES[name])[0].sample((30_000,))

    def program(library):
        dist, leaves = built(library, CASES[name])
        return outcome(library, lambda: dist.log_prob(given(library, values)), leaves)

    agree(program, **CLOSE)
