"""What the data libraries' functions do to labels, by name."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Their results take labels from values.
MAKERS = _words(
    "pivot pivot_table pivot_wider crosstab unstack get_dummies to_dummies transpose swapaxes T "
    "OneHotEncoder DictVectorizer CountVectorizer TfidfVectorizer MultiLabelBinarizer "
    "LabelBinarizer TransactionEncoder dmatrix dmatrices model_matrix Counter fromkeys "
    "partition_by rows_by_key to_pandas_adjacency"
)
# Their results take labels from a header or a stored schema.
READERS = _words(
    "read_csv read_table read_fwf read_excel read_parquet read_feather read_orc read_ipc "
    "read_avro read_stata read_sas read_spss read_sql read_sql_query read_sql_table read_database "
    "read_delta scan_csv scan_parquet scan_ipc scan_delta load_table"
)
CONSTRUCTORS = _words(
    "DataFrame LazyFrame Series table record_batch from_dict from_dicts from_records from_arrays "
    "from_pydict from_pylist from_numpy createDataFrame memtable"
)
WRITERS = ("to_", "write", "sink_", "dump", "save")
# Calls into these keep labels unless they are listed here. Other imported code may do anything.
LIBRARIES = _words("pandas polars pyarrow numpy dask duckdb copy collections seshat_jupyter")
# Their labels depend on the data in ways that the code does not show.
UNPREDICTABLE = _words(
    "apply map_groups map_batches map_partitions json_normalize unnest to_struct read_json "
    "read_ndjson scan_ndjson read_pickle read_html read_xml read_clipboard read_hdf load dot "
    "eval getattr globals locals vars"
)
MUTATORS = _words(
    "append appendleft extend add insert insert_column update setdefault fit partial_fit "
    "fit_transform fit_predict fit_resample register execute sql hstack"
)
SQL_RUNNERS = _words(
    "sql query execute table read_sql read_sql_query read_sql_table read_database from_query"
)
LABEL_ATTRIBUTES = _words(
    "columns column_names schema collect_schema feature_names feature_names_in_ description"
)
SIZES = _words("len shape ndim height width")

# Methods that name columns, and the position of the argument with the names (None for all).
NAMERS: dict[str, int | None] = {
    **dict.fromkeys(
        _words(
            "alias rename rename_columns rename_axis rename_fields set_axis set_names add_prefix "
            "add_suffix prefix suffix to_frame toDF withColumnRenamed withColumnsRenamed"
        )
    ),
    **dict.fromkeys(_words("withColumn append_column setdefault field"), 0),
    **dict.fromkeys(_words("insert add_column set_column setattr namedtuple"), 1),
}
NAMING_KEYWORDS = _words(
    "names new_columns column_names schema keys name prefix suffix suffixes var_name value_name "
    "variable_name header_name mapper mapping fields"
)
# For these, `columns=` gives new labels. For others it picks among the present ones.
TAKE_COLUMNS = CONSTRUCTORS | _words("rename rename_axis reindex")
# Their text arguments are names of the receiver's columns.
TAKE_COLUMN_NAMES = _words(
    "pivot pivot_table crosstab groupby group_by groupBy set_index merge join melt unpivot "
    "get_dummies to_dummies unstack"
)
# Labels that the libraries make up themselves.
LIBRARY_LABELS = _words(
    "index level_0 level_1 count proportion len mean std min max sum median size 25% 50% 75% "
    "unique top freq variable value column statistic"
)
BUILTINS = _words(
    "abs all any bool dict enumerate filter float format frozenset int isinstance iter list map "
    "max min next print range repr reversed round set setattr sorted str sum tuple zip display"
)
