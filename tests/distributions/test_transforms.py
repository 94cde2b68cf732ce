"""Transforms and constraints, against PyTorch's."""

import math
import pickle

import numpy as np
import pytest

import rushlight
from distributions.cases import built, outcome
from support import same
from twins import LIBRARIES, agree

TRANSFORMS = [
    *(f"d.{name}Transform()" for name in ("Exp", "Sigmoid", "Softplus", "Tanh", "Abs", "Softmax")),
    *(f"d.{name}Transform()" for name in ("StickBreaking", "CorrCholesky", "LowerCholesky")),
    "d.PositiveDefiniteTransform()",
    "d.identity_transform",
    "d.ExpTransform().inv",
    "d.PowerTransform(t([-1.5, 0.5, 2.0]))",
    "d.AffineTransform(1, -2)",
    "d.AffineTransform(t([1.0, 2.0, 3.0]), t([-2.0, 0.5, 3.0]), event_dim=1)",
    "d.ReshapeTransform((3, 3), (9,))",
    "d.IndependentTransform(d.StickBreakingTransform(), 1)",
    "d.CumulativeDistributionTransform(d.Laplace(t(0.0), t(2.0)))",
    "d.ComposeTransform([d.TanhTransform(), d.CorrCholeskyTransform(), d.ExpTransform()])",
    "d.ComposeTransform([d.ReshapeTransform((3, 3), (9,)), d.StickBreakingTransform()], 1)",
    "d.ComposeTransform([d.ExpTransform(), d.AffineTransform(-1, 2)]).inv",
    "d.CatTransform([d.ExpTransform(), d.TanhTransform()], -1, [1, 2])",
    "d.CatTransform([d.ExpTransform(), d.AffineTransform(0, 2, 1)], -1, [1, 2])",
    "d.CatTransform([d.ExpTransform(), d.AffineTransform(0, 2, 1)], 1, [1, 2])",
    "d.StackTransform([d.ExpTransform(), d.TanhTransform()], 0)",
]
CONSTRAINTS = [
    *(f"c.{name}" for name in ("real", "real_vector", "positive", "nonnegative", "unit_interval")),
    *(f"c.{name}" for name in ("simplex", "corr_cholesky", "lower_cholesky", "positive_definite")),
    *(f"c.{name}" for name in ("boolean", "one_hot", "positive_integer", "nonnegative_integer")),
    *(f"c.{name}" for name in ("square", "symmetric", "lower_triangular", "positive_semidefinite")),
    "c.less_than(1)",
    "c.greater_than(t([0.0, 0.5, 1.0]))",
    "c.interval(-1, t(1.0))",
    "c.half_open_interval(0, 1)",
    "c.integer_interval(0, 1)",
    "c.multinomial(1)",
    "c.independent(c.positive, 2)",
    "c.cat([c.positive, c.less_than(1)], -1, [1, 2])",
    "c.stack([c.real, c.positive, c.unit_interval], -1)",
]
INPUTS = np.random.default_rng(0).uniform(0.1, 1.5, (2, 3, 3))


def evaluated(text, d, t):
    return eval(text, {"d": d, "t": t, "c": d.constraints})


def facts(library, text):
    (transform, x), leaves = built(library, lambda d, t: (evaluated(text, d, t), t(INPUTS)))
    y = transform(x)
    questions = (
        lambda: y,
        lambda: transform.inv(y * 1),
        lambda: transform.log_abs_det_jacobian(x, y),
        lambda: transform.inv.log_abs_det_jacobian(y, x),
        lambda: library.as_tensor(transform.sign),
    )
    shapes = transform.forward_shape(x.shape), transform.inverse_shape(y.shape)
    sides = transform.domain, transform.codomain
    traits = transform, transform.bijective, shapes, sides, [side.event_dim for side in sides]
    return [repr(traits), *[outcome(library, ask, leaves) for ask in questions]]


@pytest.mark.parametrize("text", TRANSFORMS)
def test_transform(text):
    same(*(facts(library, text) for library in LIBRARIES), rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("text", TRANSFORMS)
def test_caches_equality_and_pickles(text):
    transform, x = (
        evaluated(text, rushlight.distributions, rushlight.tensor),
        rushlight.tensor(INPUTS),
    )
    cached, inverse = transform.with_cache(), transform.inv
    assert cached.inv(cached(x)) is x
    assert inverse.inv is transform and transform.inv is inverse
    assert transform != rushlight.distributions.AffineTransform(7, 7)
    assert pickle.loads(pickle.dumps(transform))(x).equal(transform(x))
    agree(lambda x: evaluated(f"{text} == {text}", x.distributions, x.tensor))


@pytest.mark.parametrize("text", CONSTRAINTS)
def test_constraint(text):
    matrices = [np.eye(3), np.tril(INPUTS[0]), INPUTS[0] + INPUTS[0].T, -np.eye(3), np.ones((3, 3))]

    def program(library):
        d, t = library.distributions, library.tensor
        constraint = evaluated(text, d, t)
        found = [repr(constraint), constraint.is_discrete, constraint.event_dim]
        found += [constraint.check(t(matrix)) for matrix in matrices]
        found.append(constraint.check(t([[math.nan, 0.0, 0.0]] * 3)))
        for registry in d.biject_to, d.transform_to:
            try:
                found += [repr(registry(constraint)), registry(constraint)(t(INPUTS))]
            except NotImplementedError as error:
                found.append(str(error))
        return found

    agree(program)


def test_a_broadcast_scale_counts_for_each_element_of_an_event():
    """PyTorch counts it once."""
    doubling, x = (
        rushlight.distributions.AffineTransform(0, rushlight.tensor([2.0]), 1),
        rushlight.ones(3),
    )
    assert doubling.log_abs_det_jacobian(x, 2 * x).item() == pytest.approx(math.log(8))
