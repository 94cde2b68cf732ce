"""Scores a DataFrame's rows with a small network whose quantized weights are broadcast.

It runs on a local Spark, and needs the `spark` extra and a JDK:

    python examples/score_spark.py [--rows N]
"""

import argparse
import os
import sys

from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession, functions

import rushlight
from rushlight.interop import map_batches
from rushlight.nn.functional import linear

FEATURES, HIDDEN, CLASSES = 64, 256, 10


def local_spark():
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # Workers must find Rushlight.
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    builder = SparkSession.builder.master("local[*]").appName("rushlight")
    builder.config("spark.driver.host", "127.0.0.1").config("spark.ui.enabled", "false")
    return builder.config("spark.ui.showConsoleProgress", "false").getOrCreate()


def predict(rows, weights):
    first, second = weights
    return linear(linear(rows, first).relu(), second).argmax(1)


def score(spark, rows):
    """Print how many rows fall in each class, and return how many quantizing left there."""
    rushlight.manual_seed(0)
    weights = [rushlight.randn(HIDDEN, FEATURES), rushlight.randn(CLASSES, HIDDEN)]
    # Each executor receives these once, at about a quarter of their float32 size.
    quantized = spark.sparkContext.broadcast([rushlight.quantize(each, "q8_0") for each in weights])

    features = array_to_vector(
        functions.array(*map(functions.randn, range(0, 1000 * FEATURES, 1000)))
    )
    frame = spark.range(rows).withColumn("features", features)
    frame = map_batches(
        frame, lambda x: predict(x, quantized.value), output="class", dtype=rushlight.float32
    )
    frame = map_batches(
        frame, lambda x: predict(x, weights), output="unquantized", dtype=rushlight.float32
    )

    agrees = functions.count_if(frame["class"] == frame["unquantized"]).alias("agreeing")
    counts = frame.groupBy("class").agg(functions.count("*").alias("rows"), agrees).collect()
    print("class     rows")
    for each in sorted(counts):
        print(f"{each['class']:5} {each.rows:8,}")
    agreeing = sum(each.agreeing for each in counts)
    print(f"{agreeing / rows:.1%} of {rows:,} rows get the class that float32 weights give")
    return agreeing


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=200_000)
    rows = parser.parse_args().rows
    with local_spark() as spark:
        spark.sparkContext.setLogLevel("ERROR")
        score(spark, rows)
