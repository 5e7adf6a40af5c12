# A live top 10 of hashtags, or with `etl` a growing Delta table, through the Kafka source.

run_demo() {
    local job=("$ROOT/bench/demo.yaml")
    if [[ ${1:-} == etl ]]; then
        shift
        job=("$ROOT/bench/demo-etl.yaml" --table)
        ensure_duckdb # for compaction
    fi
    build weir demo generate
    exec "$BUILD_DIR/bench/demo" "$BUILD_DIR/weir" "${job[@]}" "$@"
}
