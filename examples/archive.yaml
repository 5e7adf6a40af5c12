name: archive
sources:
  tweets:
    type: file
    path: in/*.json         # a file, a folder or a glob, relative to the pipeline file
    format: json
    schema:
      id: bigint
      ts: timestamp_ms
      user: {screen_name: string, followers_count: bigint}
      entities: {hashtags: [{text: string}]}
sinks:
  lake:
    type: parquet           # a Hive-style folder; `delta` adds a Delta Lake log
    from: tweets
    path: lake/tweets
    partition_by: {day: day(ts)}    # a column, day(column) or hour(column); UTC
    compression: snappy
    commit_interval: 60s    # the default; sooner once a file reaches its target size
