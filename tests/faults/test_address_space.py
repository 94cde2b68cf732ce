"""Kernels link wherever the system finds room for them."""

import sys

import pytest

from support import run_python


@pytest.mark.skipif(sys.platform != "linux", reason="it depends on how Linux places mappings")
def test_free_pages_that_are_gigabytes_apart():
    done = run_python("""
        import mmap, rushlight

        def pages(count):
            return [mmap.mmap(-1, 4096) for _ in range(count)]

        x = rushlight.ones(20_000)
        x.tanh().sum().item()
        kept = pages(5000)
        for count in range(6):
            near, gap = pages(300), mmap.mmap(-1, 5 << 30, flags=mmap.MAP_PRIVATE, prot=0)
            kept += [*near, gap, *pages(3000)]
            for page in near[5 : 5 + 2 * count : 2]:
                page.close()
            y = x
            for _ in range(count + 1):
                y = y.exp() * 0
            print(y.sum().item(), end=" ")
    """)
    assert (done.returncode, done.stdout) == (0, "0.0 " * 6), done.stderr
