# The three most liked hashtags of each minute, from a file. It needs no broker:
#
#   build/weir run examples/likes.yaml --drain --state-dir "$(mktemp -d)"
#
# A second run on the same state folder would print nothing, since it has read every line.
name: likes
sources:
  tweets:
    type: file
    path: tweets.json # relative to this file
    format: json
    schema:
      ts: timestamp
      text: string
      metrics: {likes: bigint}
    event_time: ts
    lateness: 5s
steps:
  tags: {type: hashtags, from: tweets, column: text, as: tag}
  minutes:
    type: window
    from: tags
    length: 1m
    by: [tag]
    aggregate:
      tweets: count(*)
      likes: sum(metrics.likes)
  liked: {type: top, from: minutes, n: 3, by: likes}
sinks:
  out: {type: stdout, from: liked}
