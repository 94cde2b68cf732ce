"""Training programs in plain PyTorch style. Each gives its parameters, and a function for its loss.

A call is three steps of forward pass, backward pass and optimiser, and reads each loss. The data
that a loss closes over is what its twin in `training_in_jax.py` gets.
"""

import itertools
import math
import re

import numpy as np
from harness import OURS, REFERENCE, Suite
from statements import integers, library_named, noise


def seeded(torch, module):
    """Give a module the same weights in both libraries."""
    with torch.no_grad():
        for seed, (name, weight) in enumerate(module.named_parameters(), 10):
            if weight.ndim > 1:
                weight.copy_(noise(torch, *weight.shape, seed=seed) / weight[0].numel() ** 0.5)
            elif "bias" in name:
                weight.zero_()
    return module


def perceptron(torch, activation, *widths):
    pairs = itertools.pairwise(widths)
    layers = [layer for pair in pairs for layer in (torch.nn.Linear(*pair), activation())]
    return seeded(torch, torch.nn.Sequential(*layers[:-1]))


def tabular_classifier(torch):
    model = perceptron(torch, torch.nn.ReLU, 30, 64, 64, 4)
    rows, labels = noise(torch, 32, 30), integers(torch, 4, 32)
    return model, lambda: torch.nn.functional.cross_entropy(model(rows), labels)


def digit_classifier(torch):
    nn = torch.nn
    features = nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)
    head = nn.Flatten(), nn.Linear(9216, 128), nn.ReLU(), nn.Linear(128, 10)
    model = seeded(torch, nn.Sequential(*features, *head))
    images, labels = noise(torch, 64, 1, 28, 28), integers(torch, 10, 64)
    return model, lambda: nn.functional.cross_entropy(model(images), labels)


def residual_network(torch):
    nn, F = torch.nn, torch.nn.functional

    def unit(inputs, outputs, stride=1):
        convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs))

    sizes = (3, 32, 1), (32, 64, 2), (64, 128, 2)
    stages = [nn.ModuleList([unit(a, b, s), unit(b, b), unit(b, b)]) for a, b, s in sizes]
    model = seeded(torch, nn.ModuleList([*stages, head := nn.Linear(128, 10)]))
    images, labels = noise(torch, 32, 3, 32, 32), integers(torch, 10, 32)

    def loss():
        x = images
        for entry, first, second in stages:
            x = entry(x).relu()
            x = (x + second(first(x).relu())).relu()
        return F.cross_entropy(head(x.mean((2, 3))), labels)

    return model, loss


def transformer_language_model(torch):
    nn = torch.nn
    layer = nn.TransformerEncoderLayer(192, 6, 768, 0.0, "gelu", batch_first=True, norm_first=True)
    stack = nn.TransformerEncoder(layer, 4, nn.LayerNorm(192), enable_nested_tensor=False)
    model = seeded(torch, nn.ModuleList([nn.Embedding(2000, 192), stack, nn.Linear(192, 2000)]))
    tokens = integers(torch, 2000, 8, 129)
    mask = nn.Transformer.generate_square_subsequent_mask(128)

    def loss():
        logits = model[2](stack(model[0](tokens[:, :-1]), mask, is_causal=True))
        return nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())

    return model, loss


def lstm_forecaster(torch):
    nn = torch.nn
    model = seeded(torch, nn.ModuleList([nn.LSTM(8, 128, batch_first=True), nn.Linear(128, 8)]))
    series = noise(torch, 32, 49, 8)
    return model, lambda: (model[1](model[0](series[:, :-1])[0]) - series[:, 1:]).square().mean()


def variational_autoencoder(torch):
    encode = perceptron(torch, torch.nn.SiLU, 784, 400, 40)
    decode = perceptron(torch, torch.nn.SiLU, 20, 400, 784)
    images, jitter = noise(torch, 128, 784).sigmoid(), noise(torch, 128, 20, seed=1)

    def loss():
        mean, log_variance = encode(images).chunk(2, 1)
        logits = decode(mean + jitter * (log_variance / 2).exp())
        error = torch.nn.functional.binary_cross_entropy_with_logits(logits, images)
        return 784 * error + (mean**2 + log_variance.exp() - log_variance - 1).sum(1).mean() / 2

    return torch.nn.ModuleList([encode, decode]), loss


def physics_informed_network(torch):
    """Burgers' equation, whose loss holds first and second derivatives."""
    model, points = perceptron(torch, torch.nn.Tanh, 2, 32, 32, 32, 1), noise(torch, 4096, 2)

    def loss():
        at = points.clone().requires_grad_()
        u = model(at)[:, 0]
        (slopes,) = torch.autograd.grad(u.sum(), at, create_graph=True)
        (bends,) = torch.autograd.grad(slopes[:, 0].sum(), at, create_graph=True)
        residual = slopes[:, 1] + u * slopes[:, 0] - 0.01 / math.pi * bends[:, 0]
        return residual.square().mean() + (u + (math.pi * points[:, 0]).sin()).square().mean()

    return model, loss


def recommender(torch):
    tables = torch.nn.Embedding(20_000, 32), torch.nn.Embedding(5000, 32)
    users, liked = integers(torch, 20_000, 4096), integers(torch, 5000, 4096, seed=1)
    others = integers(torch, 5000, 4096, seed=2)

    def loss():
        margins = (tables[0](users) * (tables[1](liked) - tables[1](others))).sum(1)
        return -torch.nn.functional.logsigmoid(margins).mean()

    return seeded(torch, torch.nn.ModuleList(tables)), loss


def graph_network(torch):
    nn = torch.nn
    model = seeded(torch, nn.ModuleList([nn.Linear(64, 64), nn.Linear(64, 64), nn.Linear(64, 7)]))
    features, labels = noise(torch, 10_000, 64), integers(torch, 7, 10_000)
    sources, targets = integers(torch, 10_000, 2, 60_000, seed=1)
    scale = (targets.bincount(minlength=10_000) + 1.0).rsqrt()[:, None]

    def loss():
        x = features
        for layer in model[:-1]:
            x = layer(x) * scale
            x = (x.index_add(0, targets, x[sources]) * scale).relu()
        return nn.functional.cross_entropy(model[-1](x), labels)

    return model, loss


def gaussian_splatting(torch):
    """Fits 256 coloured blobs to a picture."""
    shapes = (256, 2), (256, 2), (256, 3)
    model = torch.nn.ParameterList([noise(torch, *s, seed=n) / 2 for n, s in enumerate(shapes)])
    picture, axis = noise(torch, 96 * 96, 3).sigmoid(), torch.linspace(-1, 1, 96)
    pixels = torch.cartesian_prod(axis, axis)

    def loss():
        centres, log_sharpness, colours = model
        offsets = (pixels[:, None] - centres) * (log_sharpness + 1).exp()
        weights = (-offsets.square().sum(-1)).exp()
        return (weights @ colours.sigmoid() / (weights.sum(1, True) + 1) - picture).square().mean()

    return model, loss


def differentiable_simulation(torch):
    """Fits the speed of waves in a medium to what they look like after 40 steps."""
    model = torch.nn.ParameterList([noise(torch, 256, 256) / 4])
    start, seen = noise(torch, 4, 256, 256, seed=1), noise(torch, 4, 256, 256, seed=2)

    def loss():
        stiffness, u, before = 0.2 * model[0].sigmoid(), start, start
        for _ in range(40):
            around = u.roll(1, 1) + u.roll(-1, 1) + u.roll(1, 2) + u.roll(-1, 2)
            u, before = 2 * u - before + stiffness * (around - 4 * u) - 0.01 * u**3, u
        return (u - seen).square().mean()

    return model, loss


PROGRAMS = [
    tabular_classifier,
    digit_classifier,
    residual_network,
    transformer_language_model,
    lstm_forecaster,
    variational_autoencoder,
    physics_informed_network,
    recommender,
    graph_network,
    gaussian_splatting,
    differentiable_simulation,
]
# `torch.compile` gives the first one's convolutions wrong gradients. It cannot derive twice.
NOT_COMPILED = digit_classifier, physics_informed_network
NAMED = {program.__name__.replace("_", " "): program for program in PROGRAMS}


def trainer(torch, model, loss_of, compiled=lambda function: function):
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    loss_of, update = compiled(loss_of), compiled(optimizer.step)

    def step():
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        update()
        return loss.item()

    return lambda: np.array([step() for _ in range(3)])


def calls(library, pattern):
    torch = library_named(OURS if library == OURS else REFERENCE)
    for name, program in NAMED.items():
        if not re.search(pattern, name):
            continue
        if library == "jax.jit":
            yield name, __import__("training_in_jax").trainer(program.__name__, *program(torch))
        elif library != "torch.compile":
            yield name, trainer(torch, *program(torch))
        elif program not in NOT_COMPILED:
            torch.compiler.reset()
            yield name, trainer(torch, *program(torch), torch.compile)


SUITE = Suite((OURS, REFERENCE, "torch.compile", "jax.jit"), calls, rtol=1e-3, warm_calls=100)
