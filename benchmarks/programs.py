"""Whole programs in plain PyTorch style. Each takes the library as `torch`, and returns a call."""

import math
import re

import numerics
from harness import Suite
from statements import library_named, noise


def log_mel_spectrogram(torch):
    audio = noise(torch, 4, 16000 * 30)

    def run():
        spectrum = torch.stft(audio, 400, 160, window=torch.hann_window(400), return_complex=True)
        edges = 700 * (10 ** (torch.linspace(0, 2840, 82) / 2595) - 1)
        ramps = edges[:, None] - torch.linspace(0, 8000, 201)[None, :]
        widths = edges.diff()[:, None]
        filters = torch.minimum(-ramps[:-2] / widths[:-1], ramps[2:] / widths[1:]).clamp(min=0)
        decibels = (filters @ spectrum.abs() ** 2).clamp(min=1e-10).log10()
        return (torch.maximum(decibels, decibels.max() - 8) + 4) / 4

    return run


def box_decoding_and_suppression(torch):
    anchors = noise(torch, 100_000, 4).abs() * 60 + 20
    deltas, logits = noise(torch, 100_000, 4, seed=1), noise(torch, 100_000, 80, seed=2)

    def run():
        centres = anchors[:, :2] + 0.1 * deltas[:, :2] * anchors[:, 2:]
        sizes = anchors[:, 2:] * (0.2 * deltas[:, 2:]).exp()
        boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=1).clamp(0, 640)
        scores, best = logits.sigmoid().amax(dim=1).topk(1000)
        boxes = boxes[best]
        areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
        low = torch.max(boxes[:, None, :2], boxes[None, :, :2])
        high = torch.min(boxes[:, None, 2:], boxes[None, :, 2:])
        common = (high - low).clamp(min=0).prod(dim=2)
        overlaps = common / (areas[:, None] + areas[None, :] - common) > 0.5
        kept, waiting = [], torch.arange(len(boxes))
        while len(waiting) and len(kept) < 100:
            kept.append(waiting[0].item())
            waiting = waiting[1:][~overlaps[kept[-1], waiting[1:]]]
        return scores[kept]

    return run


def sinkhorn(torch):
    sources, targets = noise(torch, 1500, 3), noise(torch, 1500, 3, seed=1)

    def run():
        cost = ((sources[:, None] - targets[None]) ** 2).sum(-1)
        f, g, blur, weight = torch.zeros(1500), torch.zeros(1500), 0.1, -math.log(1500)
        for _ in range(20):
            f = -blur * torch.logsumexp((g[None, :] - cost) / blur + weight, dim=1)
            g = -blur * torch.logsumexp((f[:, None] - cost) / blur + weight, dim=0)
        return f, g

    return run


def conjugate_gradients(torch):
    load = noise(torch, 1000, 1000)

    def apply_operator(u):
        padded = torch.nn.functional.pad(u, (1, 1, 1, 1))
        around = padded[2:, 1:-1] + padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[1:-1, :-2]
        return 4.1 * u - around

    def run():
        solution, residual = torch.zeros_like(load), load.clone()
        direction, size = residual.clone(), (residual * residual).sum()
        for _ in range(40):
            image = apply_operator(direction)
            step = size / (direction * image).sum()
            solution += step * direction
            residual -= step * image
            size, previous = (residual * residual).sum(), size
            if size.item() < 1e-8:
                break
            direction = residual + size / previous * direction
        return solution

    return run


def transformer_encoder(torch):
    F = torch.nn.functional
    batch, length, width, heads = 4, 256, 256, 8
    tokens = noise(torch, batch, length, width)
    shapes = [(3 * width, width), (width, width), (4 * width, width), (width, 4 * width)]
    layers = [[noise(torch, *shape, seed=n) * 0.04 for shape in shapes] for n in range(4)]

    def run():
        x = tokens
        for attend, mix, widen, narrow in layers:
            projected = F.linear(F.layer_norm(x, (width,)), attend)
            q, k, v = projected.view(batch, length, 3, heads, -1).permute(2, 0, 3, 1, 4)
            weights = (q @ k.transpose(-2, -1) / math.sqrt(width // heads)).softmax(dim=-1)
            x = x + F.linear((weights @ v).transpose(1, 2).reshape(x.shape), mix)
            x = x + F.linear(F.gelu(F.linear(F.layer_norm(x, (width,)), widen)), narrow)
        return x

    return run


def wave_equation(torch):
    start = noise(torch, 700, 700)

    def run():
        height, speed = start.clone(), torch.zeros_like(start)
        for _ in range(50):
            around = height[2:, 1:-1] + height[:-2, 1:-1] + height[1:-1, 2:] + height[1:-1, :-2]
            speed[1:-1, 1:-1] += 0.2 * (around - 4 * height[1:-1, 1:-1])
            speed *= 0.999
            height += speed
        return height

    return run


def volume_rendering(torch):
    directions = torch.nn.functional.normalize(noise(torch, 16384, 3), dim=-1)

    def run():
        depths = torch.linspace(0.5, 3, 64)
        points = directions[:, None, :] * depths[None, :, None]
        density = torch.relu(torch.sin(3 * points).prod(-1)) * 4
        opacity = 1 - torch.exp(-density * (depths[1] - depths[0]))
        clear = torch.cat([torch.ones(len(points), 1), 1 - opacity + 1e-10], -1).cumprod(-1)[:, :-1]
        return ((opacity * clear)[..., None] * torch.sigmoid(points)).sum(-2)

    return run


PROGRAMS = [
    log_mel_spectrogram,
    box_decoding_and_suppression,
    sinkhorn,
    conjugate_gradients,
    transformer_encoder,
    wave_equation,
    volume_rendering,
    *numerics.PROGRAMS,
]
NAMED = {program.__name__.replace("_", " "): program for program in PROGRAMS}


def calls(library, pattern):
    for name, program in NAMED.items():
        if re.search(pattern, name):
            run = program(library_named(library))
            yield name, lambda run=run: as_arrays(run())


def as_arrays(results):
    return [each.numpy() for each in (results if isinstance(results, tuple) else [results])]


SUITE = Suite(("Rushlight", "PyTorch"), calls, rtol=1e-3)
