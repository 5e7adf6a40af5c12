# Lands a Kafka topic in a Delta table, and compacts its small files in the background.
# Fill the topic as in kafka-to-parquet.yaml. The table can be a folder, or in S3:
#
#   build/weir run examples/kafka-to-delta.yaml --once
#   build/weir table history examples/lake/delta
#
#   export AWS_REGION=eu-west-1 AWS_PROFILE=lake # AWS_ENDPOINT_URL names a server other than AWS
#   TABLE=s3://BUCKET/tweets build/weir run examples/kafka-to-delta.yaml --state-dir s3-state
name: kafka-to-delta
sources:
  tweets:
    type: kafka
    brokers: ${BROKERS:-localhost:9092}
    topics: ["${TOPIC:-tweets}"]
    format: json
    schema: schemas/tweet.yaml # relative to this file
sinks:
  lake:
    type: delta
    from: tweets
    path: ${TABLE:-lake/delta}
    partition_by: {day: day(ts)}
    commit_interval: 10s
