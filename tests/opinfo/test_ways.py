import pytest

import rushlight
from opinfo import driver, ways
from opinfo.decoys import with_decoys
from opinfo.way_differences import DIFFERENCES
from rushlight._dispatch import op
from rushlight._lazy.base import holding
from rushlight._prims.host import read

SAMPLES = {"decoys in kernels": 1, "meta": 6}


@pytest.mark.sampled(3)
@pytest.mark.parametrize("family", driver.FAMILIES)
@pytest.mark.parametrize("way", ways.WAYS)
def test_way(way, family):
    """Each way takes half of a family, and its neighbour the other half. `make sweep` has all."""
    names, half = driver.IN_SUITE[family], [*ways.WAYS].index(way) % 2
    outcome, _ = ways.run_way(way, names[half::2] if names[20:] else names, SAMPLES.get(way, 3))
    assert not outcome.failures, "\n".join(outcome.failures[:10])
    assert outcome.agreed.total() + outcome.excepted.total() > outcome.uncompared.total()


@pytest.mark.parametrize("way", DIFFERENCES)
def test_each_listed_op_still_differs(way):
    names = {name for _, _, ops in DIFFERENCES[way] for name in ops.split()} & {*driver.NAMES}
    outcome, differing = ways.run_way(way, sorted(names), 25)
    assert not outcome.failures, "\n".join(outcome.failures[:10])
    assert differing == names


def test_decoys_catch_an_op_that_goes_round_the_prims():
    @op
    def reads(x):
        return x * read(x).item()

    @op
    def writes(x):
        read(result := x * 2)[...] = 0
        return result

    @op
    def allocates(x):
        return holding(x._storage.value.device.allocate(4), x._spec)

    x = rushlight.tensor(3.0)
    assert with_decoys(rushlight.square, x) == reads(x) == 9 != with_decoys(reads, x)
    for wrong in (writes, allocates):
        with pytest.raises(AssertionError, match="a prim"):
            with_decoys(wrong, x)
