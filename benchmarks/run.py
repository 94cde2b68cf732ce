"""Runs the benchmarks. A full run rewrites docs/figures.md and its chart; a partial one prints."""

import argparse
import importlib
import importlib.metadata
import os
import platform
from pathlib import Path

import harness

import engine

SUITES = {
    "chains": "Fused chains",
    "programs": "Whole programs",
    "single_ops": "Single ops",
    "products": "Matrix products",
    "small_ops": "Small tensors",
}
PEERS = ("torch.compile", "jax.jit", "NumPy", "numexpr")
DOCS = Path(__file__).parents[1] / "docs"
MARK = "<!-- `make bench` writes everything below this line. -->"


def machine():
    import llvmlite.binding as llvm

    packages = ("torch", "jax", "numpy", "numexpr", "llvmlite")
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    cores = f"{os.cpu_count()} cores of {llvm.get_host_cpu_name()}"
    return f"Measured on {cores}, with Python {platform.python_version()}, {versions}."


def draw(results, path):
    """Plot each case's speed-up over its fastest peer, and name the worst of each suite."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4.2), layout="constrained")
    axes = figure.subplots()
    for row, times in enumerate(results.values()):
        gains = {case: harness.speedups(seconds)[1] for case, seconds in times.items()}
        heights = [row + (number * 0.618 % 1 - 0.5) * 0.4 for number in range(len(gains))]
        colours = ["tab:blue" if gain >= 1 else "tab:red" for gain in gains.values()]
        axes.scatter(list(gains.values()), heights, c=colours, s=18, alpha=0.75, linewidths=0)
        worst = min(gains, key=gains.get)
        axes.annotate(f"worst: {worst.replace('`', '')}", (gains[worst], row + 0.38), fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(results)), [SUITES[name] for name in results])
    axes.set_ylim(len(results) - 0.4, -0.5)
    axes.set_xlabel("Rushlight's speed over the fastest peer; one dot per case, red where it loses")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}, engine")
    parser.add_argument("--only", default="", help="a pattern for the cases to run")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--seconds", type=float, default=0.1, help="for each case, in each round")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    results, sections = {}, []
    for name in options.suites or [*SUITES, "engine"]:
        if name == "engine":
            sections.append(f"## The engine\n\n{engine.table()}")
        else:
            suite = importlib.import_module(name).SUITE
            results[name] = harness.compare(name, suite, options)
            sections.append(f"## {SUITES[name]}\n\n{harness.table(results[name], suite.unit)}")
        print(sections[-1], end="\n\n", flush=True)
    if not (options.suites or options.only) and options.peers == PEERS:
        draw(results, DOCS / "figures.png")
        chart = "![Each case's speed-up over its fastest peer](figures.png)"
        method = (DOCS / "figures.md").read_text().partition(MARK)[0]
        (DOCS / "figures.md").write_text(
            "\n\n".join([method + MARK, machine(), chart, *sections]) + "\n"
        )


if __name__ == "__main__":
    main()
