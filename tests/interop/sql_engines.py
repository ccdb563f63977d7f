"""DuckDB and Spark, each as a way to query an export under the name `events`."""

from pathlib import Path
from typing import Any, Protocol

import duckdb

Rows = list[tuple[Any, ...]]


class Engine(Protocol):
    def open(self, export: Path) -> None: ...

    def query(self, sql: str) -> Rows: ...


class DuckDB:
    def __init__(self) -> None:
        self.connection = duckdb.connect(config={"autoinstall_known_extensions": False})

    def open(self, export: Path) -> None:
        files = export / "*.parquet" if export.is_dir() else export
        self.connection.read_parquet(str(files)).create_view("events")

    def query(self, sql: str) -> Rows:
        return self.connection.sql(sql).fetchall()


class Spark:
    """In local mode, on the loopback address alone."""

    def __init__(self) -> None:
        # Only `.ci/long spark` installs it.
        from pyspark.sql import SparkSession

        builder = SparkSession.Builder().master("local[2]")
        builder.config("spark.driver.host", "127.0.0.1")
        builder.config("spark.driver.bindAddress", "127.0.0.1")
        builder.config("spark.ui.enabled", "false")
        builder.config("spark.sql.shuffle.partitions", "2")
        self.session = builder.getOrCreate()

    def open(self, export: Path) -> None:
        self.session.read.parquet(str(export)).createOrReplaceTempView("events")

    def query(self, sql: str) -> Rows:
        return [tuple(row) for row in self.session.sql(sql).collect()]
