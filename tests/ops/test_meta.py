"""Tensors with no data, and the default device. OpInfo's samples check the ops and the layers."""

import copy
import pickle
import threading

import numpy as np
import pytest
import torch

import rushlight
from rushlight import nn
from support import counting


@pytest.mark.parametrize(
    "source",
    [
        "lib.empty(2, 3, device='meta')",
        "lib.ones(0, dtype=lib.int64).to('meta')",
        "lib.tensor(1j, device='meta')",
        "lib.nn.Linear(2, 1, device='meta').bias",
    ],
)
def test_printing(source):
    ours, theirs = (eval(source, {"lib": lib}) for lib in (rushlight, torch))
    assert (repr(ours), f"{ours}") == (repr(theirs), f"{theirs}")


def test_a_huge_model_takes_no_memory_and_runs_nothing():
    with counting() as grown, rushlight.device("meta"):
        model = nn.Sequential(nn.Embedding(10**6, 10**5), nn.Linear(10**5, 10**5)).half()
        result = model(rushlight.zeros(7, dtype=rushlight.int64))
        twins = copy.deepcopy(model)[1].bias, pickle.loads(pickle.dumps(model[1].weight[:, 0]))
    assert (result.shape, result.dtype) == ((7, 10**5), rushlight.float16)
    assert all(each.is_meta and each.shape == (10**5,) for each in twins)
    assert grown["bytes_allocated"] == grown["kernels_run"] == 0


def test_the_default_device_nests_and_belongs_to_its_thread():
    host, seen = rushlight.ones(2), []
    try:
        rushlight.set_default_device("meta")
        made = [rushlight.tensor([1]), rushlight.as_tensor(np.ones(2)), rushlight.as_tensor(host)]
        with rushlight.device("cpu"):
            seen += [rushlight.randn(2), rushlight.ones_like(made[0]).new_empty(0, device="cpu")]
        thread = threading.Thread(target=lambda: seen.append(rushlight.ones(1)))
        thread.start()
        thread.join()
        seen += [host + 1, rushlight.zeros_like(host), rushlight.as_tensor(host, None, "cpu")]
        assert rushlight.get_default_device() == rushlight.device("meta")
    finally:
        rushlight.set_default_device(None)
    assert all(each.is_meta for each in made)
    assert all(each.is_cpu for each in (*seen, rushlight.ones(1)))


def test_there_is_nothing_to_read_or_to_mix():
    x = rushlight.ones(1, device="meta")
    for read in (rushlight.Tensor.item, rushlight.Tensor.tolist, rushlight.Tensor.cpu, bool):
        with pytest.raises(NotImplementedError, match="meta"):
            read(x)
    with pytest.raises(TypeError, match="meta"):
        x.numpy()
    with pytest.raises(RuntimeError, match="same device"):
        x + rushlight.ones(1)
    assert x.copy_(rushlight.ones(1)).mul(rushlight.tensor(2)).is_meta and x.data_ptr() == 0


def test_a_model_gets_memory_later():
    def build():
        model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Linear(2, 2)).eval()
        model[2].weight = model[0].weight
        return model

    real, x = build(), rushlight.randn(3, 2)
    with rushlight.device("meta"):
        emptied, assigned = build(), build()
    emptied.to_empty(device="cpu").load_state_dict(real.state_dict())
    assigned.load_state_dict(real.state_dict(), assign=True)
    assert emptied(x).equal(real(x)) and assigned(x).equal(real(x))
    assert emptied[2].weight is emptied[0].weight
    assert all(each.is_meta for each in real.to("meta").state_dict().values())


def test_loading_into_a_meta_model_without_assign_warns():
    with pytest.warns(UserWarning, match="assign=True"):
        nn.Linear(2, 2, device="meta").load_state_dict(nn.Linear(2, 2).state_dict())


def test_skip_init_draws_no_random_numbers():
    before = rushlight.get_rng_state()
    layer = nn.utils.skip_init(nn.Conv2d, 2, 3, 1, dtype=rushlight.float64)
    assert (layer.weight.is_cpu, layer.weight.dtype) == (True, rushlight.float64)
    assert rushlight.get_rng_state().equal(before)
    with pytest.raises(RuntimeError, match="`device`"):
        nn.utils.skip_init(nn.ReLU)
