"""Whole training loops: their memory stays flat, and their bits do not depend on the threads."""

import sys

import pytest
import torch

import rushlight
from autograd.peers import Exp
from rushlight import nn
from rushlight.nn import functional as F
from rushlight.utils.checkpoint import checkpoint
from support import changed, to_torch


def _stepper(loss_of):
    model = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 1))
    optimizer = rushlight.optim.Adam(model.parameters())
    x, y = rushlight.randn(4, 8), rushlight.randn(4, 1)

    def step():
        optimizer.zero_grad()
        loss = loss_of(model, x + 1, y)
        loss.backward()
        optimizer.step()
        return loss

    return step


def _plain(model, x, y):
    return F.mse_loss(model(x), y)


def _with_writes_and_hooks(model, x, y):
    guess = model(x)
    guess[1:].sigmoid_()
    guess.register_hook(lambda grad: grad * 2)
    guess.retain_grad()
    return F.mse_loss(Exp.apply(guess), y)


def _with_a_penalty(model, x, y):
    (slope,) = rushlight.autograd.grad(model(x.requires_grad_()).sum(), x, create_graph=True)
    return slope.square().mean()


def _checkpointed(model, x, y):
    return F.mse_loss(checkpoint(model, x, use_reentrant=False), y)


def _through_transforms(model, x, y):
    slopes = rushlight.vmap(rushlight.func.grad(lambda row: model(row).sum()))(x)
    return rushlight.func.jvp(model, (x,), (slopes,))[1].square().mean()


def _growth(step, steps, reads):
    """Return how many more of Python's blocks, and bytes at the peak, the last steps take."""
    marks, total = [], 0
    for count in (200, steps):  # The first are traced and compiled.
        blocks = 0  # The most, since a pending total grows to its bound and is then run.
        for _ in range(count):
            total = total + (step().item() if reads else step().detach())
            blocks = max(blocks, sys.getallocatedblocks())
        marks.append((blocks, rushlight.stats()["peak_bytes"]))
    return [after - before for before, after in zip(*marks, strict=True)]


@pytest.mark.parametrize("reads", [True, False])
def test_memory_is_flat_over_ten_thousand_steps(reads, no_collector):
    blocks, peak = _growth(_stepper(_plain), 10_000, reads)
    assert blocks < 100
    assert peak == 0


@pytest.mark.parametrize(
    "loss_of", [_with_writes_and_hooks, _with_a_penalty, _checkpointed, _through_transforms]
)
def test_a_step_leaves_nothing_for_the_collector(loss_of, no_collector):
    assert _growth(_stepper(loss_of), 300, False)[0] < 100


@pytest.mark.parametrize("reads", [True, False])
def test_memory_is_flat_where_work_is_left_pending(reads, no_collector):
    with changed(small=0):
        blocks, peak = _growth(_stepper(_plain), 600, reads)
    assert blocks < 400
    assert peak < 1 << 16


class _Vision(nn.Sequential):
    def __init__(self):
        super().__init__(
            nn.Conv2d(3, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2),
            nn.Conv2d(32, 32, 3), nn.Dropout(0.1), nn.Flatten(), nn.Linear(32 * 14 * 14, 10),
        )  # fmt: skip

    def loss(self):
        return F.cross_entropy(self(rushlight.randn(32, 3, 32, 32)), rushlight.randint(10, (32,)))


class _Language(nn.Sequential):
    def __init__(self):
        layer = nn.TransformerEncoderLayer(64, 2, 128, 0.0, batch_first=True)
        super().__init__(nn.Embedding(200, 64), layer, nn.Linear(64, 200))

    def loss(self):
        tokens = rushlight.randint(200, (4, 513))
        return F.cross_entropy(self(tokens[:, :-1]).mT, tokens[:, 1:])


@pytest.mark.parametrize("make", [_Vision, _Language])
def test_training_has_the_same_bits_with_any_threads(make):
    found = []
    for threads in (1, 2, 3):
        rushlight.manual_seed(0)
        with changed(threads=threads):
            model = make()
            optimizer = rushlight.optim.AdamW(model.parameters())
            for _ in range(2):
                optimizer.zero_grad()
                model.loss().backward()
                nn.utils.clip_grad_norm_(model.parameters(), 0.5)
                optimizer.step()
            ends = [*model.state_dict().values(), *[each.grad for each in model.parameters()]]
            found.append([to_torch(each) for each in ends])
    for other in found[1:]:
        assert all(map(torch.equal, found[0], other))
