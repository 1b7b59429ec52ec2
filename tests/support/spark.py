"""A real local Spark, on loopback, with its files in a temporary folder."""

import contextlib
import importlib.util
import os
import shutil
import sys
from unittest import mock

from support.isolation import isolated_environment, missing
from support.quick import not_quick


@contextlib.contextmanager
def spark_session(folder):
    not_quick("Spark")
    if not (importlib.util.find_spec("pyspark") and shutil.which("java")):
        missing("pyspark and Java")
    from pyspark.sql import SparkSession

    settings = {
        "driver.host": "127.0.0.1",
        "driver.bindAddress": "127.0.0.1",
        # A short run gains nothing from the optimising compiler.
        "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "local.dir": folder / "local",
        "sql.warehouse.dir": folder / "warehouse",
        "sql.shuffle.partitions": 2,
        "ui.enabled": "false",
        "ui.showConsoleProgress": "false",
    }
    builder = SparkSession.builder.master("local[2]")
    for name, value in settings.items():
        builder = builder.config(f"spark.{name}", str(value))
    own = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with (
        mock.patch.dict(os.environ, isolated_environment(folder) | own, clear=True),
        contextlib.chdir(folder),
    ):
        spark = builder.getOrCreate()
    gateway = spark.sparkContext._gateway
    try:
        yield spark
    finally:
        spark.stop()
        gateway.shutdown()
        # Another module may start one again in this process.
        type(spark.sparkContext)._gateway = type(spark.sparkContext)._jvm = None
        gateway.proc.kill()
        gateway.proc.wait()


def jobs_started(spark):
    return spark.sparkContext._jsc.sc().dagScheduler().numTotalJobs()
