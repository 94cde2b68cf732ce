"""Runs the benchmarks. With --save, it rewrites their tables in docs/figures.md, and its chart."""

import argparse
import importlib
import importlib.metadata
import os
import platform
from pathlib import Path

import harness

SUITES = {
    "programs": "Whole programs",
    "training": "Training",
    "models": "Published models",
    "chains": "Fused chains",
    "single_ops": "Single ops",
    "products": "Matrix products",
    "layers": "Linear layers and convolutions",
    "layers_on_avx2": "The same layers on AVX2",
    "small_ops": "Small tensors",
    "small_layers": "Layers on small tensors",
    "loops": "Short loops",
    "backward": "Ops with their backward passes",
}
TABLES = {
    "first_calls": "First calls",
    "training_memory": "Memory in training",
    "engine": "The engine",
    "quantized": "Quantized matrix-vector products",
    "language": "A language model",
    "loading": "Loading files",
    "batches": "Data loaders",
    "clusters": "Dask",
    "ranks": "Two ranks",
    "growth": "Growth",
}
PEERS = ("torch.compile", "jax.jit", "NumPy", "numexpr", "ONNX Runtime")
DOCS = Path(__file__).parents[1] / "docs"
MARK = "<!-- `make bench` writes everything below this line. -->"


def machine():
    import llvmlite.binding as llvm

    packages = ("torch", "jax", "numpy", "numexpr", "llvmlite")
    packages += ("transformers", "onnxruntime", "llama-cpp-python", "dask")
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    cores = f"{os.cpu_count()} cores of {llvm.get_host_cpu_name()}"
    return f"Measured on {cores}, with Python {platform.python_version()}, {versions}."


def gains_in(table):
    """Return each case's speed-up over its fastest peer, which is a table's last column."""
    rows = [row.strip("| ").split(" | ") for row in table.splitlines()[2:-1]]
    return {row[0]: float(row[-1].strip("*x")) for row in rows}


def draw(tables, path):
    """Plot each case's speed-up over its fastest peer, and name the worst of each suite."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 7), layout="constrained")
    axes = figure.subplots()
    for row, gains in enumerate(map(gains_in, tables.values())):
        heights = [row + (number * 0.618 % 1 - 0.5) * 0.4 for number in range(len(gains))]
        colours = ["tab:blue" if gain >= 1 else "tab:red" for gain in gains.values()]
        axes.scatter(list(gains.values()), heights, c=colours, s=18, alpha=0.75, linewidths=0)
        worst = min(gains, key=gains.get)
        axes.annotate(f"worst: {worst.replace('`', '')}", (gains[worst], row + 0.38), fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(tables)), list(tables))
    axes.set_ylim(len(tables) - 0.4, -0.5)
    axes.set_xlabel("Rushlight's speed over the fastest peer; one dot per case, red where it loses")
    figure.savefig(path, dpi=110)


def save(sections):
    """Put these sections, by title, in the place of the page's own, and draw its chart."""
    method, _, measured = (DOCS / "figures.md").read_text().partition(MARK)
    old = dict(part.strip().split("\n\n", 1) for part in measured.split("\n## ")[1:])
    titles = [title for title in (SUITES | TABLES).values() if title in old | sections]
    parts = [f"## {title}\n\n{(old | sections)[title]}" for title in titles]
    chart = "![Each case's speed-up over its fastest peer](figures.png)"
    (DOCS / "figures.md").write_text("\n\n".join([method + MARK, machine(), chart, *parts]) + "\n")
    compared = {title: (old | sections)[title] for title in titles if title in SUITES.values()}
    draw(compared, DOCS / "figures.png")


def main():
    titles = SUITES | TABLES
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(titles)}")
    parser.add_argument("--only", default="", help="a pattern for the cases to run")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--seconds", type=float, default=0.1, help="for each case and library")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--save", action="store_true", help="rewrite these suites' tables")
    options = parser.parse_args()
    if unknown := set(options.suites) - titles.keys():
        parser.error(f"{unknown.pop()!r} is not one of {', '.join(titles)}")
    if options.save and (options.only or options.peers != PEERS):
        parser.error("--save needs every case and every peer")
    for name in options.suites or titles:
        module = importlib.import_module(name)
        if name in SUITES:
            table = harness.table(harness.compare(name, module.SUITE, options), module.SUITE.unit)
        else:
            table = module.table()
        print(f"## {titles[name]}\n\n{table}\n", flush=True)
        if options.save:
            save({titles[name]: table})


if __name__ == "__main__":
    main()
