"""The schemas of data that lives in Dask, Spark, DuckDB, Ibis or a polars query.

Nothing here runs a query on the data. Even `len`, `repr` and Dask's `npartitions` can.
"""

from typing import Any

from seshat_jupyter.data.brief import engine_name
from seshat_jupyter.data.kinds import dtype_word, library_of
from seshat_jupyter.data.static import class_member, class_name

Schema = list[tuple[object, str]]

_MAX_CATALOG_COLUMNS = 20_000
_FETCH = {
    "Dask": ".compute()",
    "DuckDB": ".df()",
    "Ibis": ".execute()",
    "Spark": ".toPandas()",
    "polars": ".collect()",
}


def advice(value: object) -> str:
    engine = engine_name(value)
    return (
        f"Keep the work on {engine}: filter and aggregate there, "
        f"and call {_FETCH[engine]} only on a small result."
    )


def schema_is_at_hand(value: object) -> bool:
    """polars may read whole files to infer a schema, and Spark asks its server."""
    return library_of(value) not in ("polars", "pyspark")


def lazy_schema(value: Any) -> Schema | None:
    """Return column labels and plain types, or None for a value that is no table."""
    library = library_of(value)

    def has(name: str) -> bool:
        return class_member(type(value), name) is not None

    pairs: Any = None
    if library == "duckdb" and has("types"):
        pairs = zip(value.columns, value.types, strict=True)
    elif library == "polars" and has("collect_schema"):
        pairs = value.collect_schema().items()
    elif library == "ibis" and has("schema"):
        pairs = value.schema().items()
    elif class_name(type(value)) == "DataFrame":
        dtypes = value.dtypes
        pairs = dtypes if isinstance(dtypes, list) else dtypes.items()
    return None if pairs is None else [(label, dtype_word(dtype)) for label, dtype in pairs]


def lazy_elements(value: Any) -> str:
    """Return the shape and type of a lazy array, column or scalar, as far as they are known."""
    library, name = library_of(value), class_name(type(value))
    if library == "dask" and name == "Array":
        return f"shape {value.shape}, {dtype_word(value.dtype)}"
    if library == "ibis" and class_member(type(value), "type") is not None:
        return dtype_word(value.type())
    return dtype_word(value.dtype) if name in ("Series", "Index", "Scalar") else ""


def duckdb_tables(connection: Any) -> dict[tuple[str, str, str], Schema]:
    """Read the catalog, keyed by database, schema and table."""
    tables: dict[tuple[str, str, str], Schema] = {}
    # On the person's own connection, a query would discard the result that they are fetching.
    with connection.cursor() as cursor:
        rows = cursor.execute(
            "SELECT database_name, schema_name, table_name, column_name, data_type "
            "FROM duckdb_columns() WHERE NOT internal "
            "ORDER BY database_name, schema_name, table_name, column_index "
            f"LIMIT {_MAX_CATALOG_COLUMNS}"
        ).fetchall()
    for database, schema, table, column, dtype in rows:
        tables.setdefault((database, schema, table), []).append((column, dtype_word(dtype)))
    return tables
