"""Times a step of examples/kmeans_dask.py beside the same step on NumPy chunks.

Both run on the same worker processes, map each chunk from the same file, and are checked against
each other.
"""

import argparse
import runpy
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import dask.array as da
import numpy as np
from distributed import Client
from harness import median_seconds

import rushlight

kmeans = SimpleNamespace(**runpy.run_path(Path(__file__).parents[1] / "examples/kmeans_dask.py"))


def numpy_chunk(path, block_id=None):
    start = block_id[0] * kmeans.CHUNK_ROWS
    return np.asarray(np.load(path, mmap_mode="r")[start : start + kmeans.CHUNK_ROWS])


def numpy_tally(chunk, centres):
    """NumPy has no quick `index_add_`, so the sums are a product with the memberships."""
    labels = (np.square(centres).sum(1) / 2 - chunk @ centres.T).argmin(1)
    members = (labels == np.arange(len(centres))[:, None]).astype(chunk.dtype)
    counts = np.bincount(labels, minlength=len(centres)).astype(chunk.dtype)
    return np.column_stack([members @ chunk, counts])


def numpy_step(points, centres):
    shape = (kmeans.CLUSTERS, kmeans.FEATURES + 1)
    tallies = points.map_blocks(partial(numpy_tally, centres=centres), chunks=shape, meta=centres)
    sums, counts = np.hsplit(tallies.compute().reshape(-1, *shape).sum(0), [kmeans.FEATURES])
    return np.where(counts > 0, sums / counts.clip(1), centres)


def table(count=16_000_000, seconds=5.0):
    with (
        tempfile.TemporaryDirectory() as folder,
        kmeans.start_cluster("400MiB") as cluster,
        Client(cluster),
    ):
        kmeans.write_points(path := Path(folder, "points.npy"), count)
        points = rushlight.interop.open_dask(path, chunks=(kmeans.CHUNK_ROWS, -1))
        centres = kmeans.first_centres(points)
        ours = partial(kmeans.step, points, centres)
        meta = np.empty((0, 0), points.dtype)
        arrays = da.map_blocks(partial(numpy_chunk, path), chunks=points.chunks, meta=meta)
        theirs = partial(numpy_step, arrays, np.array(centres))
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-3, atol=1e-3)
        our_time, their_time = (median_seconds(call, seconds) for call in (ours, theirs))
    case = f"k-means step, {count:,} points of {kmeans.FEATURES}, {kmeans.CLUSTERS} centres"
    return (
        f"| On {kmeans.WORKERS} Dask workers, in ms | Rushlight | NumPy chunks | Speed-up |\n"
        "| --- | ---: | ---: | ---: |\n"
        f"| {case} | {our_time * 1e3:.0f} | {their_time * 1e3:.0f} | {their_time / our_time:.2f}x |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=16_000_000)
    parser.add_argument("--seconds", type=float, default=5.0, help="for each library")
    options = parser.parse_args()
    print(table(options.points, options.seconds))
