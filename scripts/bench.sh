# weir beside its peers, each as its makers publish it.

run_bench() {
    build weir generate drain
    type -P time >/dev/null || ensure_apt time
    ensure_java
    ensure_venv bench duckdb-cli==2.0.1 pyspark==4.1.2
    PYTHONPATH=$ROOT/bench exec python -m driver --build "$BUILD_DIR" "$@"
}
