# The unit tests, then the end-to-end tests, against one build.

run_tests() {
    build all
    ensure_venv test pytest==9.1.1 confluent-kafka==2.14.2
    cd "$ROOT" || exit
    ctest --test-dir "$BUILD_DIR" --parallel "$(nproc)" --output-on-failure --no-tests=error
    WEIR_BINARY=$BUILD_DIR/weir pytest "$@"
}
