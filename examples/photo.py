"""Denoise a photograph and reduce its palette.

This is ordinary PyTorch code: change the import to `import torch` and it runs there.
"""

import argparse
import sys
import time
from importlib import resources
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from tqdm import trange

import rushlight as torch


def denoise(image, weight, steps):
    """Minimise total variation by Chambolle's projection. `image` is (height, width, 3)."""
    height, width, channels = image.shape
    # The dual field lives on the edges between pixels, and stays zero along the border.
    down = torch.zeros(height + 1, width, channels)
    across = torch.zeros(height, width + 1, channels)
    smooth = image
    for _ in trange(steps, desc="denoising", leave=False):
        dy = smooth[1:, :-1] - smooth[:-1, :-1]
        dx = smooth[:-1, 1:] - smooth[:-1, :-1]
        shrink = 1 + (0.25 / weight) * torch.sqrt(dy * dy + dx * dx)
        down[1:-1, :-1] = (down[1:-1, :-1] + 0.25 * dy) / shrink
        across[:-1, 1:-1] = (across[:-1, 1:-1] + 0.25 * dx) / shrink
        smooth = image + (down[1:] - down[:-1]) + (across[:, 1:] - across[:, :-1])
    return smooth


def nearest(pixels, palette):
    return ((pixels[:, None, :] - palette[None, :, :]) ** 2).sum(dim=2).argmin(dim=1)


def reduce_palette(image, colours, rounds):
    """Choose colours by k-means, starting from pixels spread through the picture."""
    pixels = image.reshape(-1, 3)
    palette = pixels[torch.arange(colours) * len(pixels) // colours]
    for _ in trange(rounds, desc="choosing colours", leave=False):
        members = torch.arange(colours)[:, None] == nearest(pixels, palette)[None, :]
        totals = (members[:, :, None] * pixels[None, :, :]).sum(dim=1)
        counts = members.sum(dim=1, keepdim=True)
        palette = torch.where(counts > 0, totals / counts, palette)
    return palette[nearest(pixels, palette)].reshape(image.shape)


def read_photograph(path):
    try:
        with Image.open(path) as file:
            upright = ImageOps.exif_transpose(file)
            if upright.mode.startswith("I;16"):  # Converting 16-bit grey would clip it.
                upright = Image.fromarray((np.array(upright) >> 8).astype(np.uint8))
            return np.array(upright.convert("RGB"))
    except OSError as error:
        sys.exit(f"cannot read a picture from {path}: {error.strerror or error}")


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("image", nargs="?", type=Path, help="default: scikit-image's astronaut")
    parser.add_argument("-o", "--output", type=Path, default=Path("out/photo.png"))
    parser.add_argument("--steps", type=positive, default=200, help="of denoising")
    parser.add_argument("--colours", type=positive, default=16)
    parser.add_argument("--rounds", type=positive, default=30, help="of k-means")
    options = parser.parse_args()
    before = read_photograph(options.image or resources.files("skimage") / "data/astronaut.png")

    started = time.perf_counter()
    image = torch.tensor(before).float() / 255
    smooth = denoise(image, weight=0.1, steps=options.steps)
    poster = reduce_palette(smooth, options.colours, options.rounds)
    after = (poster.clamp(0, 1) * 255).round().to(torch.uint8).numpy()
    seconds = time.perf_counter() - started

    try:
        options.output.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.concatenate([before, after], axis=1)).save(options.output)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot write {options.output}: {error}")
    height, width, _ = before.shape
    print(f"{torch.__name__} took {seconds:.2f} s on {width} x {height} pixels")
    print(f"before and after: {options.output}")


if __name__ == "__main__":
    main()
