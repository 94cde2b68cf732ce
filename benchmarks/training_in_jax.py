"""The training programs as JAX would have them, with each whole step under `jax.jit`.

A loss takes the PyTorch program's parameters by their names, and its data by keyword.
"""

import inspect
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn


def linear(p, name, x):
    return x @ p[f"{name}.weight"].T + p[f"{name}.bias"]


def perceptron(p, prefix, layers, activation, x):
    for layer in range(layers):
        x = linear(p, f"{prefix}{2 * layer}", activation(x) if layer else x)
    return x


def cross_entropy(logits, labels):
    return -jnp.take_along_axis(nn.log_softmax(logits), labels[..., None], -1).mean()


def convolve(x, weight, stride, padding):
    """Images have their channels last, which is what XLA is best at."""
    layouts = "NHWC", "OIHW", "NHWC"
    margins = [(padding, padding)] * 2
    return lax.conv_general_dilated(x, weight, (stride, stride), margins, None, None, layouts)


def normalize(p, name, x, axes):
    return nn.standardize(x, axes, epsilon=1e-5) * p[f"{name}.weight"] + p[f"{name}.bias"]


def tabular_classifier(p, rows, labels):
    return cross_entropy(perceptron(p, "", 3, nn.relu, rows), labels)


def digit_classifier(p, images, labels):
    x = images.transpose(0, 2, 3, 1)
    for name in "02":
        x = nn.relu(convolve(x, p[f"{name}.weight"], 1, 0) + p[f"{name}.bias"])
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    x = nn.relu(linear(p, "6", x.transpose(0, 3, 1, 2).reshape(len(x), -1)))
    return cross_entropy(linear(p, "8", x), labels)


def residual_network(p, images, labels):
    def unit(name, x, stride=1):
        return normalize(p, f"{name}.1", convolve(x, p[f"{name}.0.weight"], stride, 1), (0, 1, 2))

    x = images.transpose(0, 2, 3, 1)
    for stage, stride in enumerate((1, 2, 2)):
        x = nn.relu(unit(f"{stage}.0", x, stride))
        x = nn.relu(x + unit(f"{stage}.2", nn.relu(unit(f"{stage}.1", x))))
    return cross_entropy(linear(p, "3", x.mean((1, 2))), labels)


def transformer_language_model(p, tokens, mask):
    x = p["0.weight"][tokens[:, :-1]]
    for layer in (f"1.layers.{number}" for number in range(4)):
        weight, bias = (p[f"{layer}.self_attn.in_proj_{part}"] for part in ("weight", "bias"))
        projected = normalize(p, f"{layer}.norm1", x, -1) @ weight.T + bias
        q, k, v = projected.reshape(*x.shape[:2], 3, 6, 32).transpose(2, 0, 3, 1, 4)
        attended = nn.softmax(q @ k.mT / math.sqrt(32) + mask) @ v
        x += linear(p, f"{layer}.self_attn.out_proj", attended.swapaxes(1, 2).reshape(x.shape))
        widened = linear(p, f"{layer}.linear1", normalize(p, f"{layer}.norm2", x, -1))
        x += linear(p, f"{layer}.linear2", nn.gelu(widened, approximate=False))
    return cross_entropy(linear(p, "2", normalize(p, "1.norm", x, -1)), tokens[:, 1:])


def lstm_forecaster(p, series):
    def step(state, projected):
        i, f, g, o = jnp.split(projected + state[0] @ p["0.weight_hh_l0"].T, 4, -1)
        cell = nn.sigmoid(f) * state[1] + nn.sigmoid(i) * jnp.tanh(g)
        hidden = nn.sigmoid(o) * jnp.tanh(cell)
        return (hidden, cell), hidden

    steps = series.swapaxes(0, 1)
    projected = steps[:-1] @ p["0.weight_ih_l0"].T + p["0.bias_ih_l0"] + p["0.bias_hh_l0"]
    _, hidden = lax.scan(step, (jnp.zeros((32, 128)),) * 2, projected)
    return ((linear(p, "1", hidden) - steps[1:]) ** 2).mean()


def variational_autoencoder(p, images, jitter):
    mean, log_variance = jnp.split(perceptron(p, "0.", 2, nn.silu, images), 2, 1)
    logits = perceptron(p, "1.", 2, nn.silu, mean + jitter * jnp.exp(log_variance / 2))
    error = (nn.softplus(logits) - logits * images).mean()
    return 784 * error + (mean**2 + jnp.exp(log_variance) - log_variance - 1).sum(1).mean() / 2


def physics_informed_network(p, points):
    def u_of(at):
        return perceptron(p, "", 4, jnp.tanh, at)[:, 0]

    slopes_of = jax.grad(lambda at: u_of(at).sum())
    u, slopes = u_of(points), slopes_of(points)
    bends = jax.grad(lambda at: slopes_of(at)[:, 0].sum())(points)
    residual = slopes[:, 1] + u * slopes[:, 0] - 0.01 / math.pi * bends[:, 0]
    return (residual**2).mean() + ((u + jnp.sin(math.pi * points[:, 0])) ** 2).mean()


def recommender(p, users, liked, others):
    margins = (p["0.weight"][users] * (p["1.weight"][liked] - p["1.weight"][others])).sum(1)
    return -nn.log_sigmoid(margins).mean()


def graph_network(p, features, labels, sources, targets, scale):
    x = features
    for layer in "01":
        x = linear(p, layer, x) * scale
        x = nn.relu(x.at[targets].add(x[sources]) * scale)
    return cross_entropy(linear(p, "2", x), labels)


def gaussian_splatting(p, picture, pixels):
    offsets = (pixels[:, None] - p["0"]) * jnp.exp(p["1"] + 1)
    weights = jnp.exp(-(offsets**2).sum(-1))
    return ((weights @ nn.sigmoid(p["2"]) / (weights.sum(1)[:, None] + 1) - picture) ** 2).mean()


def differentiable_simulation(p, start, seen):
    def step(state, _):
        u, before = state
        around = jnp.roll(u, 1, 1) + jnp.roll(u, -1, 1) + jnp.roll(u, 1, 2) + jnp.roll(u, -1, 2)
        return (2 * u - before + stiffness * (around - 4 * u) - 0.01 * u**3, u), None

    stiffness = 0.2 * nn.sigmoid(p["0"])
    (u, _), _ = lax.scan(step, (start, start), length=40)
    return ((u - seen) ** 2).mean()


def trainer(name, model, torch_loss):
    loss_of, closed = globals()[name], inspect.getclosurevars(torch_loss).nonlocals
    data = {key: jnp.array(each.numpy()) for key, each in closed.items() if hasattr(each, "numpy")}
    weights = {key: jnp.array(each.detach().numpy()) for key, each in model.named_parameters()}
    state = [weights, *[jax.tree.map(jnp.zeros_like, weights) for _ in range(2)], jnp.float32(0)]

    def adam_w(state, data):
        p, m, v, count = state
        loss, grads = jax.value_and_grad(loss_of)(p, **data)
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, grads)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, grads)
        rate, scale = 1e-4 / (1 - 0.9 ** (count + 1)), lax.rsqrt(1 - 0.999 ** (count + 1))
        p = {k: p[k] * (1 - 1e-6) - rate * m[k] / (jnp.sqrt(v[k]) * scale + 1e-8) for k in p}
        return loss, [p, m, v, count + 1]

    compiled = jax.jit(adam_w, donate_argnums=0)

    def step():
        loss, state[:] = compiled(state, data)
        return loss.item()

    return lambda: np.array([step() for _ in range(3)])
