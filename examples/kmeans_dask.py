"""Clusters more points than a Dask cluster has memory for, reading them from a file on each pass.

python examples/kmeans_dask.py [--points N] [--memory-limit 256MiB]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from dask.utils import format_bytes, parse_bytes
from distributed import Client, LocalCluster

import rushlight

FEATURES, CLUSTERS, WORKERS = 16, 8, 2
CHUNK_ROWS = 1 << 19


def write_points(path, count):
    """Write points that are scattered about some centres, a chunk at a time. Return the centres."""
    rushlight.manual_seed(0)
    centres = 4 * rushlight.randn(CLUSTERS, FEATURES)
    header = {"descr": "<f4", "fortran_order": False, "shape": (count, FEATURES)}
    with open(path, "wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, count, CHUNK_ROWS):
            labels = rushlight.randint(CLUSTERS, (min(CHUNK_ROWS, count - start),))
            file.write((centres[labels] + rushlight.randn(len(labels), FEATURES)).tobytes())
    return centres


def first_centres(points):
    """Start from a sample's first point, and keep adding the one furthest from those chosen."""
    sample = rushlight.interop.from_dask(points[:4096])
    centres = sample[:1]
    while len(centres) < CLUSTERS:
        furthest = rushlight.cdist(sample, centres).amin(1).argmax()
        centres = rushlight.cat([centres, sample[furthest][None]])
    return centres


def tally(chunk, centres):
    """Return a row for each centre: the sum of the points that are nearest, and their number."""
    labels = (centres.square().sum(1) / 2 - chunk @ centres.T).argmin(1)
    sums = rushlight.zeros_like(centres).index_add_(0, labels, chunk)
    return rushlight.column_stack([sums, labels.bincount(minlength=len(centres))])


def step(points, centres):
    """Move each centre to the mean of its points. One that has none stays where it is."""
    shape = (CLUSTERS, FEATURES + 1)
    tallies = points.map_blocks(partial(tally, centres=centres), chunks=shape, meta=centres)
    sums, counts = tallies.compute().view(-1, *shape).sum(0).split(FEATURES, dim=1)
    return rushlight.where(counts > 0, sums / counts, centres)


def start_cluster(memory_limit):
    return LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, default=16_000_000)
    parser.add_argument("--memory-limit", type=parse_bytes, default="400MiB", help="of each worker")
    parser.add_argument("--steps", type=int, default=5, help="the most passes over the file")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        start_cluster(options.memory_limit) as cluster,
        Client(cluster),
    ):
        truth = write_points(path := Path(folder, "points.npy"), options.points)
        points = rushlight.interop.open_dask(path, chunks=(CHUNK_ROWS, -1))
        memory = format_bytes(WORKERS * options.memory_limit)
        print(f"{format_bytes(points.nbytes)} of points, on workers with {memory} in all")
        centres = first_centres(points)
        for number in range(1, options.steps + 1):
            previous, centres = centres, step(points, centres)
            moved = (centres - previous).norm(dim=1).max()
            print(f"step {number}: the centres moved by at most {moved:.4f}")
            if moved < 1e-4:
                break
    error = rushlight.cdist(truth, centres).amin(1).max()
    print(f"every true centre has one within {error:.4f}")


if __name__ == "__main__":
    main()
