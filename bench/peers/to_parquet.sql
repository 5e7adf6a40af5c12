-- JSON to Parquet by day; the driver fills in the names after each dollar sign. Rows may come out in
-- any order, and no Bloom filter is made, since weir makes none.
SET preserve_insertion_order = false;
COPY (
    SELECT * REPLACE (epoch_ms(ts) AS ts), epoch_ms(ts)::DATE AS day
    FROM read_json(getenv('INPUT'), format = 'newline_delimited', columns = $columns)
) TO $output (
    FORMAT parquet, COMPRESSION snappy, PARTITION_BY (day), WRITE_BLOOM_FILTER false,
    PARQUET_VERSION $version
);
