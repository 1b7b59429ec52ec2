"""Classifying values by their type alone: no library is imported and no instance is touched."""

import re
from typing import Literal

from seshat_jupyter.data.static import class_field, class_member, package_of

Kind = Literal[
    "frame",
    "series",
    "index",
    "array",
    "sparse",
    "lazy",
    "connection",
    "figure",
    "axes",
    "estimator",
    "mapping",
    "collection",
    "text",
    "bytes",
    "scalar",
    "function",
    "class",
    "module",
    "iterator",
    "other",
]

# Public class names by package, because libraries move classes between their modules.
_CLASSES: dict[str, dict[Kind, str]] = {
    "builtins": {
        "mapping": "dict",
        "collection": "list tuple set frozenset range",
        "text": "str",
        "bytes": "bytes bytearray",
        "scalar": "int float complex NoneType",
        "function": "function builtin_function_or_method method",
        "class": "type",
        "module": "module",
    },
    "collections": {"collection": "deque"},
    "datetime": {"scalar": "date time timedelta"},
    "decimal": {"scalar": "Decimal"},
    "enum": {"scalar": "Enum"},
    "fractions": {"scalar": "Fraction"},
    "pathlib": {"scalar": "PurePath"},
    "uuid": {"scalar": "UUID"},
    "numpy": {"array": "ndarray", "scalar": "number bool bool_ datetime64"},
    "scipy": {"sparse": "_spbase spmatrix sparray"},
    "pandas": {
        "frame": "DataFrame",
        "series": "Series",
        "index": "Index",
        "scalar": "NAType NaTType Period Interval",
    },
    "polars": {"frame": "DataFrame", "series": "Series", "lazy": "LazyFrame LazyGroupBy"},
    "pyarrow": {"frame": "Table RecordBatch", "series": "Array ChunkedArray"},
    "matplotlib": {"figure": "Figure", "axes": "_AxesBase"},
    "dask": {"lazy": "DaskMethodsMixin FrameBase GroupBy"},
    "dask_expr": {"lazy": "FrameBase GroupBy"},
    "duckdb": {"lazy": "DuckDBPyRelation", "connection": "DuckDBPyConnection"},
    "ibis": {"lazy": "Expr GroupedTable", "connection": "BaseBackend"},
    "pyspark": {
        "lazy": "DataFrame Frame Index GroupBy GroupedData Column RDD",
        "connection": "SparkSession",
    },
}
_KINDS = {
    (package, name): kind
    for package, kinds in _CLASSES.items()
    for kind, names in kinds.items()
    for name in names.split()
}


def classify(cls: type) -> tuple[Kind, str]:
    """Return the kind of a class's instances, and the package whose interface they have."""
    for base in class_field(cls, "__mro__"):
        package = package_of(base)
        if kind := _KINDS.get((package, class_field(base, "__name__"))):
            return kind, package
    if class_member(cls, "fit") is not None and class_member(cls, "get_params") is not None:
        return "estimator", package_of(cls)
    if class_member(cls, "__next__") is not None or class_member(cls, "__anext__") is not None:
        return "iterator", package_of(cls)
    return "other", package_of(cls)


def kind_of(value: object) -> Kind:
    return classify(type(value))[0]


def library_of(value: object) -> str:
    """Return "pandas", "polars", "pyarrow" and so on, also for an instance of a subclass."""
    return classify(type(value))[1]


def is_lazy(value: object) -> bool:
    """Tell whether the data lives in an engine, so that it must not be counted, shown or copied."""
    return kind_of(value) in ("lazy", "connection")


# Matched in order against the start of a type's lower-case text.
_DTYPE_WORDS = {
    "list": r"(large_|fixed_size_)?list|array|.*\[\d*\]$",
    "struct": r"struct|\[\(|\{|\(numpy\.record|void|\|v\d",
    "map": r"map",
    "category": r"categor|enum|dictionary",
    "interval": r"interval[\[<]",
    "duration": r"timedelta|duration|(daytime|month_day_nano_|yearmonth)?interval|[<>]m8",
    "datetime": r"datetime|timestamp",
    "date": r"date",
    "time": r"time",
    "period": r"period",
    "bool": r"bool",
    "int": r"u?(tiny|small|big|huge)?int|long|short|byte$|[<>][iu]\d",
    "float": r"float|double|halffloat|real|[<>]f\d",
    "decimal": r"decimal",
    "complex": r"complex",
    "text": r"(large_)?(str|utf8)|(var)?char",
    "bytes": r"(large_|fixed_size_)?binary|blob|bytes|\|s\d",
    "null": r"\"?null",
    "object": r"object",
    "uuid": r"uuid",
    "json": r"json",
    "geometry": r"geometry",
}


def dtype_word(dtype: object) -> str:
    """Name a column type of any supported library in a plain word, such as "int" or "text".

    The word comes from a fixed list, so it never holds a category, enum member or struct field.
    """
    # The text of these types lists every category, which takes time.
    if class_field(type(dtype), "__name__") in ("CategoricalDtype", "Enum"):
        return "category"
    text = str(dtype)
    if re.match(r"[<>]U\d", text):
        return "text"
    if re.match(r"[<>]M8", text):
        return "datetime"
    text = text.lower().removeprefix("!").removeprefix("sparse[")
    return next((word for word, start in _DTYPE_WORDS.items() if re.match(start, text)), "other")


def is_data(value: object) -> bool:
    """Whether it holds values, unlike a module, a connection, a figure or a model."""
    tables = ("frame", "series", "index", "array", "sparse", "lazy")
    plain = ("mapping", "collection", "text", "bytes", "scalar")
    return value is not None and kind_of(value) in (*tables, *plain)
