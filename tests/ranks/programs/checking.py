"""What the programs share. A check that is not `ours` also passes on PyTorch, under `torchrun`."""

import contextlib
import re

import numpy as np
import torch
import torch.distributed as dist

IS_RUSHLIGHT = torch.Tensor.__module__ == "rushlight"


def ours(check):
    """Mark a check of what `gloo` lacks, or hangs or crashes on."""
    return check if IS_RUSHLIGHT else None


def numbers(seed, *shape, dtype=torch.float32):
    return torch.tensor(np.random.default_rng(seed).standard_normal(shape)).to(dtype)


def same(actual, expected):
    torch.testing.assert_close(actual, expected)


@contextlib.contextmanager
def raises(kind, pattern):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error), re.DOTALL), error
    else:
        raise AssertionError(f"no {kind.__name__} about {pattern!r}")


def run_checks(scope):
    for name, check in list(scope.items()):
        if name.startswith("check_") and check is not None:
            check()
            dist.barrier()
            if dist.get_rank() == 0:
                print("passed", name, flush=True)
    dist.destroy_process_group()
