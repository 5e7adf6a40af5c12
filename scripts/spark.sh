# Apache Spark, as its makers publish it for Python.

# run_spark SCRIPT [ARGUMENT...]
run_spark() {
    (($#)) || die "usage: ./dev spark SCRIPT [ARGUMENT...]"
    ensure_java
    ensure_venv spark pyspark==4.1.2
    SPARK_LOCAL_IP=127.0.0.1 exec python "$@"
}
