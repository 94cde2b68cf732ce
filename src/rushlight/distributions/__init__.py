"""Probability distributions, as in `torch.distributions`."""

from .._distributions.base import Distribution
from .._distributions.exponential_family import ExponentialFamily
from .._distributions.families import gaussians as _gaussians
from .._distributions.families import matrices as _matrices
from .._distributions.families import relaxed as _relaxed
from .._distributions.families.bounded import (
    Beta,
    ContinuousBernoulli,
    Dirichlet,
    Uniform,
    VonMises,
)
from .._distributions.families.categories import (
    Categorical,
    Multinomial,
    OneHotCategorical,
    OneHotCategoricalStraightThrough,
)
from .._distributions.families.combined import (
    Independent,
    MixtureSameFamily,
    TransformedDistribution,
)
from .._distributions.families.counts import (
    Bernoulli,
    Binomial,
    Geometric,
    NegativeBinomial,
    Poisson,
)
from .._distributions.families.covariances import LKJCholesky, Wishart
from .._distributions.families.gammas import Chi2, Exponential, FisherSnedecor, Gamma
from .._distributions.families.gaussians import LowRankMultivariateNormal, MultivariateNormal
from .._distributions.families.real_line import Cauchy, Laplace, Normal, StudentT
from .._distributions.families.relaxed import RelaxedBernoulli, RelaxedOneHotCategorical
from .._distributions.families.tails import GeneralizedPareto, Gumbel, Kumaraswamy, Pareto, Weibull
from .._distributions.families.transformed import (
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    LogisticNormal,
    LogNormal,
)
from .._ops.random.shaped import _standard_gamma
from .._stand_in.on_demand import publish as _publish
from .._stand_in.tabled import add_submodules as _add_submodules
from . import constraint_registry as constraint_registry
from . import constraints as constraints
from . import kl as kl
from . import transforms as transforms
from . import utils as utils
from .constraint_registry import biject_to, transform_to
from .kl import kl_divergence, register_kl
from .transforms import (
    AbsTransform,
    AffineTransform,
    CatTransform,
    ComposeTransform,
    CorrCholeskyTransform,
    CumulativeDistributionTransform,
    ExpTransform,
    IndependentTransform,
    LowerCholeskyTransform,
    PositiveDefiniteTransform,
    PowerTransform,
    ReshapeTransform,
    SigmoidTransform,
    SoftmaxTransform,
    SoftplusTransform,
    StackTransform,
    StickBreakingTransform,
    TanhTransform,
    Transform,
    identity_transform,
)

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "Bernoulli",
    "Beta",
    "Binomial",
    "CatTransform",
    "Categorical",
    "Cauchy",
    "Chi2",
    "ComposeTransform",
    "ContinuousBernoulli",
    "CorrCholeskyTransform",
    "CumulativeDistributionTransform",
    "Dirichlet",
    "Distribution",
    "ExpTransform",
    "Exponential",
    "ExponentialFamily",
    "FisherSnedecor",
    "Gamma",
    "GeneralizedPareto",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "Independent",
    "IndependentTransform",
    "InverseGamma",
    "Kumaraswamy",
    "LKJCholesky",
    "Laplace",
    "LogNormal",
    "LogisticNormal",
    "LowRankMultivariateNormal",
    "LowerCholeskyTransform",
    "MixtureSameFamily",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "OneHotCategorical",
    "OneHotCategoricalStraightThrough",
    "Pareto",
    "Poisson",
    "PositiveDefiniteTransform",
    "PowerTransform",
    "RelaxedBernoulli",
    "RelaxedOneHotCategorical",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "SoftplusTransform",
    "StackTransform",
    "StickBreakingTransform",
    "StudentT",
    "TanhTransform",
    "Transform",
    "TransformedDistribution",
    "Uniform",
    "VonMises",
    "Weibull",
    "Wishart",
    "biject_to",
    "identity_transform",
    "kl_divergence",
    "register_kl",
    "transform_to",
]

# Programs import from these, and pickles name them.
_SUBMODULES: dict[str, list[object]] = {
    "bernoulli": [Bernoulli],
    "beta": [Beta],
    "binomial": [Binomial],
    "categorical": [Categorical],
    "cauchy": [Cauchy],
    "chi2": [Chi2],
    "continuous_bernoulli": [ContinuousBernoulli],
    "dirichlet": [Dirichlet],
    "distribution": [Distribution],
    "exp_family": [ExponentialFamily],
    "exponential": [Exponential],
    "fishersnedecor": [FisherSnedecor],
    "gamma": [Gamma, _standard_gamma],
    "generalized_pareto": [GeneralizedPareto],
    "geometric": [Geometric],
    "gumbel": [Gumbel],
    "half_cauchy": [HalfCauchy],
    "half_normal": [HalfNormal],
    "independent": [Independent],
    "inverse_gamma": [InverseGamma],
    "kumaraswamy": [Kumaraswamy],
    "laplace": [Laplace],
    "lkj_cholesky": [LKJCholesky],
    "log_normal": [LogNormal],
    "logistic_normal": [LogisticNormal],
    "lowrank_multivariate_normal": [
        LowRankMultivariateNormal,
        _gaussians._batch_capacitance_tril,
        _gaussians._batch_lowrank_logdet,
        _gaussians._batch_lowrank_mahalanobis,
    ],
    "mixture_same_family": [MixtureSameFamily],
    "multinomial": [Multinomial],
    "multivariate_normal": [
        MultivariateNormal,
        _matrices._batch_mahalanobis,
        _matrices._batch_mv,
        _matrices._precision_to_scale_tril,
    ],
    "negative_binomial": [NegativeBinomial],
    "normal": [Normal],
    "one_hot_categorical": [OneHotCategorical, OneHotCategoricalStraightThrough],
    "pareto": [Pareto],
    "poisson": [Poisson],
    "relaxed_bernoulli": [RelaxedBernoulli, _relaxed.LogitRelaxedBernoulli],
    "relaxed_categorical": [RelaxedOneHotCategorical, _relaxed.ExpRelaxedCategorical],
    "studentT": [StudentT],
    "transformed_distribution": [TransformedDistribution],
    "uniform": [Uniform],
    "von_mises": [VonMises],
    "weibull": [Weibull],
    "wishart": [Wishart],
}

_add_submodules(__name__, _SUBMODULES)
for _name in (*_SUBMODULES, "constraint_registry", "constraints", "kl", "transforms", "utils"):
    _publish(f"{__name__}.{_name}")
_publish(__name__)
