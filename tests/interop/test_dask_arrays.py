"""Tensors as the chunks of Dask's arrays, within one process."""

import dask
import dask.array as da
import numpy as np
import pytest
import safetensors.numpy
from dask.base import tokenize
from dask.sizeof import sizeof

import rushlight
from rushlight.interop import from_dask, open_dask, to_dask
from support import counting, run_python

EXPRESSIONS = """
    x; x * 2 + 1; x / 3; 2.5 - x; np.float64(2) * x; x ** 2; x // 2; x % 3; -x; abs(x - 4); x > 3
    (x > 1) & (x < 5); x + x.astype("float64"); x + np.ones(8); da.exp(x); np.sqrt(x); x.clip(1, 4)
    da.where(x > 2, x, 0); da.maximum(x, 3); x.astype("int16"); x.round(); da.isclose(x, 2)
    x.sum(); x.sum(axis=0); x.sum(axis=1, keepdims=True); x.sum(split_every=2); x.mean()
    x.mean(axis=0); x.var(); x.std(axis=1, ddof=1); x.min(); x.max(axis=0); (x % 2 + 1).prod(axis=1)
    x.any(); x.all(axis=1); x.argmax(axis=1); x.argmin(axis=0); (x * da.arange(8)).argmax()
    x.cumsum(axis=0); da.nansum(x); da.nanmean(x, axis=0); da.nanmax(x); da.nanstd(x); x - x.mean()
    (x - x.mean(axis=0)) / x.std(axis=0); da.linalg.norm(x, axis=1); da.count_nonzero(x)
    da.median(x, axis=0); da.topk(x, 2); x[x > 3].sum(); x[x > 5].max(); x[x > 5].min(split_every=2)
    da.concatenate([x] * 40).rechunk((300, 8))[[399, 0, 280]]
    x[2:7, ::2]; x[::-1]; x[3]; x[3, 4]; x[None, :, -1]; x[[5, 0, 8]]; x[:, np.arange(8) % 3 == 0]
    x[:0]; x[da.arange(3)]; x.T; x.reshape(5, 2, 8); x.ravel(); x.rechunk((10, 2)); x[:1].squeeze()
    da.concatenate([x, x + 1]); da.concatenate([x, x / 2], axis=1); da.stack([x, x], 1)
    np.concatenate([x, da.ones((1, 8))]); da.broadcast_to(x, (2, 10, 8)); da.flip(x, 1)
    x @ x.T; x.T @ x[:, 0]; x @ np.ones((8, 2)); x.dot(x.T); da.tensordot(x, x, ((0,), (0,)))
    da.einsum("ij,kj->ik", x, x); x.map_overlap(lambda block: block * 2, 1, boundary="reflect")
    x.vindex[[0, 9, 4], [7, 1, 1]]; x.vindex[:, [[5, 0], [2, 2]]]; x[..., None].vindex[[1], :, [0]]
"""
EXPRESSIONS = [
    each.strip() for line in EXPRESSIONS.strip().splitlines() for each in line.split(";")
]


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_chunks_stay_tensors_and_agree_with_numpy_chunks(expression, dtype):
    data = (np.arange(80) * 3 % 7).astype(dtype).reshape(10, 8)
    function = eval(f"lambda x: {expression}", {"da": da, "np": np})
    ours = function(to_dask(rushlight.tensor(data), (4, 3)))
    theirs = function(da.from_array(data, (4, 3)))
    found, expected = ours.compute(), np.asarray(theirs.compute())
    assert isinstance(found, rushlight.Tensor)
    assert isinstance(ours.dtype, np.dtype)
    assert ours.dtype == theirs.dtype
    np.testing.assert_allclose(found.numpy(), expected, rtol=2e-6, atol=1e-6, strict=True)


ASSIGNMENTS = """
    x[2:7, ::2] = 5; x[3, 4] = -1; x[[8, 0]] = np.arange(8); x[::-1, 0] = x[:, 1] * 2; x[x > 3] = 0
    x[x[:, 0] > 2] = 9; x[1] = rushlight.arange(8) if is_ours else np.arange(8); x[...] = x[0]
"""


@pytest.mark.parametrize("statement", ASSIGNMENTS.strip().replace("\n", ";").split(";"))
def test_assignment_agrees_with_numpy_chunks(statement):
    data = (np.arange(80, dtype="float32") * 3 % 7).reshape(10, 8)
    ours, theirs = to_dask(rushlight.tensor(data), (4, 3)).persist(), da.from_array(data, (4, 3))
    before = ours + 0
    for x in (ours, theirs):
        exec(statement.strip(), globals(), {"x": x, "is_ours": x is ours})
    np.testing.assert_array_equal(ours.compute().numpy(), theirs.compute(), strict=True)
    assert from_dask(before).tolist() == data.tolist()


def test_a_chunks_chain_is_one_kernel():
    array = to_dask(rushlight.rand(4, 50_000), (1, -1)).persist()
    rushlight.evaluate(*array.dask.values())
    chain = da.tanh(array * 2 + 1) / (1 + array**2)
    with counting() as grown:
        rushlight.evaluate(*dask.compute(*chain.to_delayed().flat))
    assert grown["kernels_run"] == 4


def test_blocks_take_tensor_methods_and_tensor_operands():
    x = rushlight.randn(6, 4)
    array, weights = to_dask(x, (2, 4)), rushlight.randn(4)
    mapped = array.map_blocks(lambda block: block.softmax(dim=1))
    assert (mapped.dtype, da.chunk_types.is_valid_chunk_type(rushlight.Tensor)) == ("f4", True)
    rushlight.testing.assert_close(from_dask(mapped * weights), x.softmax(1) * weights)
    rushlight.testing.assert_close(from_dask(weights - array), weights - x)
    rushlight.testing.assert_close(from_dask(array @ weights), x @ weights)
    rushlight.testing.assert_close(from_dask(x.T @ array), x.T @ x)
    assert "chunktype=rushlight.Tensor" in repr(array)


@pytest.mark.parametrize("chunks", [2, -1, "auto"])
def test_the_array_is_apart_from_its_source_and_its_results(chunks):
    x = rushlight.arange(4)
    array = to_dask(x, chunks)
    x.zero_()
    array.compute().zero_()
    from_dask(array).zero_()
    assert from_dask(array).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("name", ["bool", "uint64", "float16", "bfloat16", "complex64"])
@pytest.mark.parametrize("shape", [(), (0, 3), (5, 3)])
def test_round_trips(name, shape):
    x = rushlight.randint(0, 3, shape).to(getattr(rushlight, name))
    array = to_dask(x, 2)
    rushlight.testing.assert_close(from_dask(array), x)
    rushlight.testing.assert_close(from_dask(array * array), x * x)


def test_from_dask_takes_numpy_chunks_and_nothing_else():
    assert from_dask(da.arange(4, chunks=2)).tolist() == [0, 1, 2, 3]
    assert from_dask(da.arange(4).sum()).item() == 6
    with pytest.raises(TypeError, match="expected a Dask array"):
        from_dask(np.ones(2))
    with pytest.raises(TypeError, match="expected a tensor"):
        to_dask(np.ones(2), 1)


def test_tokens_follow_the_values():
    x = rushlight.arange(6).view(2, 3)
    token = tokenize(x)
    assert token == tokenize(x.T.contiguous().T) != tokenize(x.view(3, 2))
    assert len({token, tokenize(x.view(rushlight.float64)), tokenize(x.add_(1))}) == 3


def test_sizeof_runs_the_work_and_counts_the_result():
    x = rushlight.rand(100_000) * 2
    assert 400_000 <= sizeof(x) < 401_000
    assert rushlight.explain(x) == "nothing is pending"
    assert sizeof(x.expand(50, -1)) == sizeof(x) > 100 * sizeof(x[:10])


def test_open_dask_reads_both_formats(tmp_path):
    data = np.arange(35, dtype="float32").reshape(7, 5)
    np.save(tmp_path / "columns.npy", np.asfortranarray(data))
    safetensors.numpy.save_file({"data": data, "other": data[0]}, tmp_path / "two.safetensors")
    for array in (
        open_dask(tmp_path / "columns.npy", None, (3, 2)),
        open_dask(tmp_path / "two.safetensors", "data", (3, 2)),
    ):
        assert (array.shape, array.dtype, array.numblocks) == ((7, 5), "float32", (3, 3))
        assert array[1:, [4, 0]].compute().tolist() == data[1:, [4, 0]].tolist()
        assert from_dask(array.map_blocks(lambda block: block.mul_(2))).sum() == 2 * data.sum()
        assert from_dask(array).tolist() == data.tolist()
    with pytest.raises(KeyError, match="it has 'data', 'other'"):
        open_dask(tmp_path / "two.safetensors", "absent")


@pytest.mark.parametrize("chunks", [-1, 1 << 19])
def test_a_chunk_outlives_its_file(tmp_path, chunks):
    np.save(path := tmp_path / "data.npy", np.ones(1 << 21))
    array = open_dask(path, chunks=chunks).persist()
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    assert array.sum().compute() == 1 << 21


def test_a_changed_file_is_noticed(tmp_path):
    np.save(path := tmp_path / "data.npy", np.zeros(4))
    array = open_dask(path)
    np.save(path, np.zeros(3))
    assert open_dask(path).name != array.name
    with pytest.raises(RuntimeError, match=r"a worker finds float64\[3\]"):
        array.compute()


def test_dasks_own_from_array_takes_a_tensor():
    done = run_python("""
        import sys, rushlight
        assert "dask" not in sys.modules
        import dask.array
        array = dask.array.from_array(rushlight.arange(4), 2) / 2
        print(array.dtype, array.sum().compute())
    """)
    assert done.stdout == "float64 tensor(3., dtype=torch.float64)\n", done.stderr


def test_without_dask_the_message_names_the_extra():
    done = run_python("""
        import sys, rushlight
        sys.modules["dask"] = None
        rushlight.interop.to_dask(rushlight.ones(2), 1)
    """)
    assert "rushlight[dask]" in done.stderr


def test_as_tensor_of_a_dask_array_whose_blocks_use_tensors():
    doubled = da.ones(40_000, chunks=20_000).map_blocks(lambda a: (rushlight.tensor(a) * 2).numpy())
    assert rushlight.as_tensor(doubled).sum().item() == 80_000
