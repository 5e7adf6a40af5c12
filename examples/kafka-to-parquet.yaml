# Lands a Kafka topic in Parquet files, in a folder for each hour, each record exactly once.
# Once ./dev demo or ./dev test has built the programs:
#
#   ./dev kafka start
#   build/bench/generate --brokers localhost:9092 --partitions 4 --count 100000 --rate 10
#   build/weir run examples/kafka-to-parquet.yaml --once # without --once, it follows the topic
name: kafka-to-parquet
sources:
  tweets:
    type: kafka
    brokers: ${BROKERS:-localhost:9092}
    topics: ["${TOPIC:-tweets}"]
    format: json
    schema: schemas/tweet.yaml # relative to this file
    event_time: ts # an hour's folder gets _SUCCESS once the watermark has passed it
    lateness: 2s
sinks:
  lake:
    type: parquet
    from: tweets
    path: ${TABLE:-lake/hourly}
    partition_by: {day: day(ts), hour: hour(ts)}
    compression: zstd
