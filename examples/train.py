"""Train a small network to read the handwritten digits that scikit-learn ships.

This is ordinary PyTorch code: change `rushlight` to `torch` in the imports and it runs there.
"""

import argparse
import sys
import time
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from tqdm import tqdm

import rushlight as torch
import rushlight.nn.functional as F
from rushlight import nn
from rushlight.utils.data import DataLoader, TensorDataset

HELD_OUT = 360


def read_digits():
    """Return the digits to train on, and the last ones, which are held out."""
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32)[:, None] / 16
    labels = torch.tensor(digits.target)
    training = TensorDataset(images[:-HELD_OUT], labels[:-HELD_OUT])
    return training, (images[-HELD_OUT:], labels[-HELD_OUT:])


def make_network():
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.25),
        nn.Linear(32 * 4 * 4, 10),
    )


def train(network, dataset, epochs):
    """Return the loss at each step."""
    loader = DataLoader(dataset, batch_size=32, shuffle=True, drop_last=True)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, epochs * len(loader))
    losses = []
    with tqdm(total=epochs * len(loader), desc="training", unit="step") as progress:
        for _ in range(epochs):
            for images, labels in loader:
                loss = F.cross_entropy(network(images), labels)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                schedule.step()
                losses.append(loss.item())
                progress.set_postfix(loss=losses[-1], refresh=False)
                progress.update()
    return losses


@torch.no_grad()
def accuracy(network, images, labels):
    return (network.eval()(images).argmax(1) == labels).float().mean().item()


def plot(losses, path):
    figure = Figure(figsize=(7, 4), layout="constrained")
    figure.subplots(subplot_kw={"xlabel": "step", "ylabel": "training loss"}).semilogy(losses)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", type=Path, default=Path("out/loss.png"))
    parser.add_argument("--epochs", type=int, default=30, help="(%(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="(%(default)s)")
    options = parser.parse_args()
    if options.epochs < 1:
        parser.error(f"--epochs is {options.epochs}, but it must be at least 1")
    torch.manual_seed(options.seed)
    (training, held_out), network = read_digits(), make_network()

    started = time.perf_counter()
    losses = train(network, training, options.epochs)
    print(f"{torch.__name__} took {time.perf_counter() - started:.1f} s for {len(losses)} steps")
    print(f"accuracy on {HELD_OUT} held-out digits: {accuracy(network, *held_out):.1%}")
    try:
        plot(losses, options.output)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot write {options.output}: {error}")
    print(f"the loss: {options.output}")


if __name__ == "__main__":
    main()
