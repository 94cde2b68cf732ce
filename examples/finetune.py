"""Adapt the chat model's 4-bit weights to a text file, by training low-rank adapters."""

import argparse
import sys
from pathlib import Path
from pydoc_data.topics import topics

from tqdm import trange

import rushlight as torch
import rushlight.nn.functional as F
from chat import MODEL, read_tokenizer
from llama import SCHEMES, Llama, find_model, perplexity

FEWEST_TOKENS = 100
MOST_HELD_OUT = 2048


def read_text(path):
    if path is None:
        return "\n".join(topics.values())
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text, so save it as that: {error}") from None


def split(tokens):
    """Return the tokens to train on, and the last tenth, which is held out."""
    if len(tokens) < FEWEST_TOKENS:
        raise ValueError(f"the text has {len(tokens)} tokens, but it needs {FEWEST_TOKENS}")
    count = min(len(tokens) // 10, MOST_HELD_OUT)
    return torch.tensor(tokens[:-count]), tokens[-count:]


def new_adapters(model, rank):
    """The second of each pair starts at zero, so that the model starts as it was."""
    adapters = {}
    for name, projection in model.projections().items():
        outputs, inputs = projection.weight.shape
        adapters[f"{name}.in"] = torch.randn(rank, inputs) / inputs**0.5
        adapters[f"{name}.out"] = torch.zeros(outputs, rank)
    return {name: matrix.requires_grad_() for name, matrix in adapters.items()}


def loss_on(model, tokens):
    hidden = model.hidden(tokens[:-1], torch.arange(len(tokens) - 1))
    return F.cross_entropy(F.linear(hidden, model.head), tokens[1:])


def train(model, matrices, tokens, window, steps, rate):
    """Take each step on a window from a random place."""
    optimizer = torch.optim.AdamW(matrices, rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in (progress := trange(steps, desc="training", unit="step")):
        start = torch.randint(len(tokens) - window, ()).item()
        loss = loss_on(model, tokens[start : start + window + 1])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(matrices, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        progress.set_postfix(loss=loss.item(), refresh=False)


def peak_megabytes():
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 2**20
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def finetune(options):
    text, folder = read_text(options.text), find_model(options.model)
    tokens, held_out = split(read_tokenizer(folder).encode(text).ids)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    model = Llama(folder, options.scheme)
    window = min(options.window, len(tokens) - 1, model.context)
    # More than two passes over a short text would learn it by heart.
    steps = options.steps or min(60, 2 * len(tokens) // window)
    before = perplexity(model, held_out, window)
    model.adapt(adapters := new_adapters(model, options.rank))
    train(model, list(adapters.values()), tokens, window, steps, options.rate)
    torch.save({name: matrix.detach() for name, matrix in adapters.items()}, options.output)
    after = perplexity(model, held_out, window)
    print(f"perplexity on {len(held_out)} held-out tokens: {before:.2f} before, {after:.2f} after")
    print(f"peak memory: {peak_megabytes():.0f} MB")
    print(f"adapters, for chat.py --scheme {options.scheme} --adapters: {options.output}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", type=Path, help="default: Python's own help topics")
    parser.add_argument("-o", "--output", type=Path, default=Path("out/adapters.safetensors"))
    parser.add_argument("--model", default=MODEL, help="a folder or a hub name (%(default)s)")
    parser.add_argument("--scheme", choices=SCHEMES, default="q4_0", help="(%(default)s)")
    parser.add_argument("--steps", type=int, help="default: 60, or two passes over a short text")
    parser.add_argument("--window", type=int, default=128, help="tokens in a step (%(default)s)")
    parser.add_argument("--rank", type=int, default=8, help="of each adapter (%(default)s)")
    parser.add_argument("--rate", type=float, default=1e-3, help="of learning (%(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="(%(default)s)")
    options = parser.parse_args()
    for name, least in {"steps": 1, "window": 2, "rank": 1}.items():
        if (value := getattr(options, name)) is not None and value < least:
            parser.error(f"--{name} is {value}, but it must be at least {least}")
    torch.manual_seed(options.seed)
    try:
        finetune(options)
    except (OSError, ValueError) as error:
        sys.exit(f"finetune.py: {error}")


if __name__ == "__main__":
    main()
