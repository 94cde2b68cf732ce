"""Variational inference, enumeration and NUTS, on models whose posteriors are known."""

import pyro
import pyro.distributions as dist
import torch
from pyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO, TraceEnum_ELBO, config_enumerate
from pyro.infer.autoguide import AutoNormal
from reporting import randn, report

pyro.set_rng_seed(0)
data, flips = randn(30) + 2, torch.tensor([1.0] * 15 + [0.0] * 5)


def located():
    loc = pyro.sample("loc", dist.Normal(0.0, 10.0))
    scale = pyro.sample("scale", dist.HalfCauchy(2.0))
    with pyro.plate("data", len(data)):
        pyro.sample("seen", dist.Normal(loc, scale), obs=data)


@config_enumerate
def mixture():
    weights = pyro.param("weights", torch.ones(2) / 2, constraint=dist.constraints.simplex)
    locs = pyro.param("locs", torch.tensor([1.0, 3.0]))
    with pyro.plate("data", len(data)):
        which = pyro.sample("which", dist.Categorical(weights))
        pyro.sample("seen", dist.Normal(locs[which], 1.0), obs=data)


def coin():
    fairness = pyro.sample("fairness", dist.Beta(2.0, 2.0))
    with pyro.plate("flips", len(flips)):
        pyro.sample("seen", dist.Bernoulli(fairness), obs=flips)


def belief():
    counts = pyro.param("counts", torch.full((2,), 5.0), constraint=dist.constraints.positive)
    pyro.sample("fairness", dist.Beta(*counts))


def fit(model, guide, loss, steps):
    svi = SVI(model, guide, pyro.optim.Adam({"lr": 0.05}), loss)
    return [svi.step() for _ in range(steps)]


def is_near(found, expected, distance):
    """The random streams differ, so both libraries are held to the true value."""
    assert abs(found - expected) < distance, (found, expected)
    return True


# Summing over the choices leaves nothing random.
report("mixture", fit(mixture, lambda: None, TraceEnum_ELBO(max_plate_nesting=1), 5))
pyro.get_param_store().save("parameters.pt")
pyro.clear_param_store()
pyro.get_param_store().load("parameters.pt")
report("weights", pyro.param("weights"))

fit(coin, belief, Trace_ELBO(num_particles=16, vectorize_particles=True, max_plate_nesting=1), 60)
report("fairness", is_near(dist.Beta(*pyro.param("counts")).mean, 17 / 24, 0.06))

fit(located, guide := AutoNormal(located), Trace_ELBO(), 120)
report("median", is_near(guide.median()["loc"], data.mean(), 0.4))
report("predicted", Predictive(located, guide=guide, num_samples=3)()["seen"].shape)

chain = MCMC(NUTS(located, max_tree_depth=3), num_samples=40, warmup_steps=40, disable_progbar=True)
chain.run()
report("chain", is_near(chain.get_samples()["loc"].mean(), data.mean(), 0.3))
report("diagnostics", sorted(chain.diagnostics()["loc"]))
point = {"loc": torch.tensor(1.5), "scale": torch.tensor(0.25)}
report("potential", pyro.ops.integrator.potential_grad(chain.kernel.potential_fn, point))
# A step to where a covariance has no factor counts as a divergence.
found = pyro.ops.integrator.potential_grad(lambda z: torch.linalg.cholesky(-torch.eye(2)), point)
report("divergence", found[1].isnan())
