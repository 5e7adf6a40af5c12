# A live top 10 of hashtags, through the Kafka source.

run_demo() {
    build weir demo generate
    exec "$BUILD_DIR/bench/demo" "$BUILD_DIR/weir" "$ROOT/bench/demo.yaml" "$@"
}
