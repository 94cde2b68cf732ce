"""Exact and variational Gaussian processes: training, priors, prediction and saving."""

import gpytorch
import torch
from reporting import randn, report

x, new = randn(20, 2), randn(5, 2)
y = x[:, 0].sin() + 0.1 * randn(20)


def kernel():
    prior = gpytorch.priors.GammaPrior(3.0, 6.0)
    shape = gpytorch.kernels.RBFKernel(ard_num_dims=2, lengthscale_prior=prior)
    return gpytorch.kernels.ScaleKernel(shape) + gpytorch.kernels.MaternKernel(1.5)


class Exact(gpytorch.models.ExactGP):
    def __init__(self):
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
        self.centre, self.kernel = gpytorch.means.ConstantMean(), kernel()

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(self.centre(x), self.kernel(x))


class Variational(gpytorch.models.ApproximateGP):
    def __init__(self):
        belief = gpytorch.variational.CholeskyVariationalDistribution(6, mean_init_std=0)
        super().__init__(gpytorch.variational.VariationalStrategy(self, x[:6], belief))
        self.centre, self.kernel = gpytorch.means.ZeroMean(), kernel()

    forward = Exact.forward


def fit(name, model, objective, targets):
    optimizer, losses = torch.optim.SGD(objective.parameters(), lr=0.1), []
    for _ in range(4):
        optimizer.zero_grad()
        losses.append(-objective(model(x), targets))
        losses[-1].backward()
        optimizer.step()
    with torch.no_grad():
        posterior = model.eval()(new)
        report(name, [losses, posterior.mean, posterior.covariance_matrix])
        return posterior


model = Exact()
posterior = fit(
    "exact", model, gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model), y
)
report("region", model.likelihood(posterior).confidence_region())
report("samples", posterior.sample(torch.Size([3])).shape)
torch.save(model.state_dict(), "model.pt")
(again := Exact()).load_state_dict(torch.load("model.pt"))
with gpytorch.settings.max_cholesky_size(0), gpytorch.settings.eval_cg_tolerance(1e-5):
    report("by conjugate gradients", again.eval()(new).mean)

model, likelihood = Variational(), gpytorch.likelihoods.BernoulliLikelihood()
posterior = fit("variational", model, gpytorch.mlls.VariationalELBO(likelihood, model, 20), y > 0)
report("classes", likelihood(posterior).probs)
