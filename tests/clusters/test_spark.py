"""MLlib's values, and `map_batches` on a real local Spark."""

import doctest
import importlib
import inspect
import os
import runpy
import sys

import numpy as np
import pytest
from pyspark.errors import PythonException
from pyspark.ml import linalg as ml
from pyspark.ml.clustering import KMeans
from pyspark.mllib import linalg as mllib
from pyspark.mllib.linalg.distributed import RowMatrix
from pyspark.sql import SparkSession, functions

import rushlight
from pages import ROOT, run_page
from rushlight.interop import from_mllib, map_batches, to_mllib
from support import run_python

packages = pytest.mark.parametrize("package", ["ml", "mllib"])
DATA = np.random.default_rng(0).normal(size=(50, 6))


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "16",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "PYSPARK_PYTHON", sys.executable)
        patch.setitem(os.environ, "SPARK_LOCAL_IP", "127.0.0.1")
        patch.delenv("RUSHLIGHT_NUM_THREADS", raising=False)
        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            yield session


def frame_of(spark, rows, kind="array<double>"):
    return spark.createDataFrame(list(enumerate(rows)), f"id long, features {kind}")


def outputs(frame):
    return [row.output for row in sorted(frame.collect())]


@packages
def test_dense_values(package):
    linalg = importlib.import_module(f"pyspark.{package}.linalg")
    x = rushlight.arange(24).view(4, 6)
    for each in (x, x.T, x[::-1, 1::2], x[1], x[:, 2], x[:0], x[0, :0], x[:1].expand(3, 6) * 0.5):
        value = to_mllib(each, package)
        assert type(value) is (linalg.DenseVector if each.ndim == 1 else linalg.DenseMatrix)
        assert value.toArray().tolist() == each.tolist()
        back = from_mllib(value)
        assert (back.dtype, back.shape) == (rushlight.float64, each.shape)
        assert back.is_contiguous() and back.tolist() == each.tolist()
    assert to_mllib(x[:2, :3], package).values.tolist() == [0, 6, 1, 7, 2, 8]
    by_rows = linalg.DenseMatrix(2, 3, range(6), isTransposed=True)
    assert from_mllib(by_rows).tolist() == [[0, 1, 2], [3, 4, 5]]


@packages
def test_sparse_values(package):
    linalg = importlib.import_module(f"pyspark.{package}.linalg")
    for value in (
        linalg.SparseVector(5, [1, 3], [2.0, -1.0]),
        linalg.SparseVector(2, {}),
        linalg.SparseMatrix(2, 3, [0, 1, 1, 3], [1, 0, 1], [4.0, 5.0, 6.0]),
        linalg.SparseMatrix(3, 2, [0, 1, 1, 3], [1, 0, 1], [4.0, 5.0, 6.0], isTransposed=True),
        linalg.SparseMatrix(2, 2, [0, 0, 0], [], []),
    ):
        assert from_mllib(value).tolist() == value.toArray().tolist()


@pytest.mark.parametrize("name", ["bool", "uint8", "int64", "float16", "bfloat16", "float32"])
def test_every_real_type_converts(name):
    x = rushlight.tensor([[0, 1, 1]]).to(getattr(rushlight, name))
    back = from_mllib(to_mllib(x), dtype=x.dtype)
    assert back.dtype is x.dtype and back.equal(x)


@pytest.mark.parametrize("shape", [(3,), (3, 1)])
def test_both_directions_copy(shape):
    x = rushlight.ones(shape, dtype=rushlight.float64)
    value = to_mllib(x)
    x.zero_()
    from_mllib(value).zero_()
    assert value.toArray().sum() == 3


def test_what_mllib_cannot_hold():
    for shape in [(), (2, 2, 2)]:
        with pytest.raises(ValueError, match=r"to_mllib: .* 1 or 2 dimensions"):
            to_mllib(rushlight.ones(shape))
    with pytest.raises(TypeError, match="only real numbers"):
        to_mllib(rushlight.tensor([1j]))
    with pytest.raises(TypeError, match="expected a tensor"):
        to_mllib(np.ones(2))
    with pytest.raises(ValueError, match="'ml' or 'mllib'"):
        to_mllib(rushlight.ones(2), "sql")
    with pytest.raises(TypeError, match=r"from_mllib: .* but got list"):
        from_mllib([1.0])


def test_a_missing_library_names_the_extra():
    done = run_python("""
        import sys, rushlight
        sys.modules["pyspark"] = None
        rushlight.interop.to_mllib(rushlight.ones(2))
    """)
    assert "needs pyspark" in done.stderr and "rushlight[spark]" in done.stderr


def test_the_jvm_reads_the_same_matrices(spark):
    x, weights = rushlight.tensor(DATA), rushlight.tensor(DATA[:6, :4])
    rows = RowMatrix(spark.sparkContext.parallelize([to_mllib(row, "mllib") for row in x], 2))
    product = rows.multiply(to_mllib(weights, "mllib")).rows.collect()
    rushlight.testing.assert_close(rushlight.stack([*map(from_mllib, product)]), x @ weights)
    rushlight.testing.assert_close(from_mllib(rows.computeCovariance()), x.T.cov())


@pytest.mark.parametrize("linalg", [ml, mllib], ids=["ml", "mllib"])
def test_a_column_of_dense_and_sparse_vectors(spark, linalg):
    vectors = [*map(linalg.DenseVector, DATA), linalg.SparseVector(6, {2: 3.0})]
    frame = spark.createDataFrame(list(enumerate(vectors)), ["id", "features"])
    weights = rushlight.tensor(DATA[:6, :2])
    result = map_batches(frame, lambda x: (x @ weights).tanh())
    assert result.columns == ["id", "features", "output"]
    expected = np.tanh(np.array([each.toArray() for each in vectors]) @ DATA[:6, :2])
    np.testing.assert_allclose(outputs(result), expected, rtol=1e-12)


def test_vector_results_feed_an_estimator(spark):
    frame = frame_of(spark, [[0.0, 1.0], [0.0, 1.0], [9.0, 1.0], [9.0, 1.0]])
    scaled = map_batches(frame, lambda x: x * 2, output="features", as_vector=True)
    centres = KMeans(k=2, seed=1, maxIter=2).fit(scaled).clusterCenters()
    assert sorted(each.tolist() for each in centres) == [[0, 2], [18, 2]]


def test_result_types(spark):
    frame = frame_of(spark, [[1, 0], [0, 200]], "array<int>")
    kinds = {"bool": "boolean", "uint8": "smallint", "int32": "int", "uint32": "bigint"}
    kinds |= {"float16": "float", "bfloat16": "float", "float64": "double"}
    for name, kind in kinds.items():
        dtype = getattr(rushlight, name)
        result = map_batches(frame, lambda x, dtype=dtype: x.amax(1).to(dtype), row_shape=2)
        assert result.dtypes[-1] == ("output", kind)
        assert outputs(result) == [1, True if name == "bool" else 200]


@pytest.mark.parametrize(("kind", "value"), [("boolean", True), ("tinyint", 3), ("float", 0.5)])
def test_arrays_keep_their_type(spark, kind, value):
    result = map_batches(frame_of(spark, [[value] * 2], f"array<{kind}>"), lambda x: x.add_(x))
    assert result.dtypes[-1] == ("output", f"array<{kind}>")
    assert outputs(result) == [[np.add(value, value)] * 2]


def test_nested_arrays_and_a_chosen_type(spark):
    blocks = DATA.reshape(50, 2, 3)
    frame = frame_of(spark, blocks.tolist(), "array<array<double>>")
    result = map_batches(frame, lambda x: x.mT, dtype=rushlight.float32)
    assert result.dtypes[-1][1] == "array<array<float>>"
    assert outputs(result) == blocks.astype("float32").transpose(0, 2, 1).tolist()


def test_rows_come_in_batches_on_the_tasks_own_cores(spark):
    def observe(x):
        return rushlight.tensor([len(x), rushlight.get_num_threads()]).expand(len(x), 2)

    threads = rushlight.get_num_threads()
    seen = outputs(map_batches(frame_of(spark, DATA.tolist()).coalesce(1), observe))
    assert seen == [[16, 1]] * 48 + [[2, 1]] * 2
    assert rushlight.get_num_threads() == threads


def test_empty_partitions_frames_and_rows(spark):
    frame = frame_of(spark, [[1.0, 2.0], [3.0, 4.0]])
    assert outputs(map_batches(frame.repartition(7), lambda x: x.sum(1))) == [3, 7]
    nothing = frame.where("id < 0")
    assert outputs(map_batches(nothing, lambda x: x.sum(1))) == []
    typed = map_batches(nothing, lambda x: x.sum(1), row_shape=2)
    assert (typed.dtypes[-1], outputs(typed)) == (("output", "double"), [])
    assert outputs(map_batches(frame_of(spark, [[], []]), lambda x: x)) == [[], []]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (None, "has a null row"),
        ([1.0, None], "has a null inside"),
        ([1.0], "is ragged.* 1 where 2"),
    ],
)
def test_nulls_and_ragged_rows(spark, bad, message):
    good = frame_of(spark, [[1.0, 2.0]] * 5)
    with pytest.raises(ValueError, match=f"column 'features' {message}"):
        map_batches(frame_of(spark, [[1.0, 2.0], bad]), rushlight.exp)
    late = map_batches(good.union(frame_of(spark, [bad])), rushlight.exp)  # In its own partition.
    with pytest.raises(PythonException, match=f"column 'features' {message}"):
        late.collect()
    filtered = late.select("id", "features").where("size(array_compact(features)) = 2")
    assert len(outputs(map_batches(filtered, rushlight.exp))) == 5


def test_a_null_vector(spark):
    frame = spark.createDataFrame([(ml.DenseVector([1.0]),), (None,)], ["v"])
    with pytest.raises(ValueError, match="column 'v' has a null row"):
        map_batches(frame, rushlight.exp, "v")


def test_mistakes_raise_at_the_call(spark):
    frame = frame_of(spark, DATA.tolist()).withColumn("words", functions.array(functions.lit("a")))
    for error, message, function, options in [
        (TypeError, "'id' is bigint", rushlight.exp, {"column": "id"}),
        (TypeError, "'words' is array<string>", rushlight.exp, {"column": "words"}),
        (TypeError, "a tensor, not list", lambda x: x.tolist(), {}),
        (TypeError, "Spark has no type", lambda x: x * 1j, {}),
        (ValueError, "one result for each", lambda x: x.sum(), {}),
        (ValueError, "as_vector needs", lambda x: x.sum(1), {"as_vector": True}),
        (ValueError, r"row_shape is \[2, 3\]", rushlight.exp, {"row_shape": (2, 3)}),
    ]:
        with pytest.raises(error, match=message):
            map_batches(frame, function, **options)
    with pytest.raises(TypeError, match="expected a Spark DataFrame"):
        map_batches(DATA, rushlight.exp)


def test_a_result_may_not_change_its_type(spark):
    frame = frame_of(spark, DATA.tolist())
    result = map_batches(frame, lambda x: x if len(x) < 10 else x.float())
    with pytest.raises(PythonException, match="a column has one type"):
        result.collect()


def test_a_stream(spark, tmp_path):
    frame = frame_of(spark, [[1.0, 2.0], [3.0, 4.0]])
    frame.write.parquet(str(tmp_path / "rows"))
    stream = spark.readStream.schema(frame.schema).parquet(str(tmp_path / "rows"))
    with pytest.raises(ValueError, match="give row_shape"):
        map_batches(stream, lambda x: x.sum(1))
    writer = map_batches(stream, lambda x: x.sum(1), row_shape=2).writeStream
    writer.format("memory").queryName("sums").trigger(availableNow=True).start().awaitTermination()
    assert outputs(spark.table("sums")) == [3, 7]


@pytest.mark.parametrize("function", [to_mllib, from_mllib, map_batches])
def test_docstring(spark, function):
    text = inspect.getdoc(function).replace("# doctest: +SKIP", "")
    scope = {"rushlight": rushlight, "spark": spark}
    results = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, scope, "", "", 0)
    )
    assert results.attempted and not results.failed


def test_example(spark):
    example = runpy.run_path(str(ROOT / "examples/score_spark.py"))
    assert 970 <= example["score"](spark, 1000) <= 1000


def test_page(tmp_path):
    run_page(ROOT / "docs/spark.md", tmp_path)
