# The tweets of build/bench/generate, for every pipeline that reads them.
id: bigint
ts: timestamp_ms
text: string
lang: string
reply_to: bigint
user:
  id: bigint
  screen_name: string
  name: string
  followers_count: bigint
  friends_count: bigint
  verified: boolean
entities:
  hashtags: [{text: string, indices: [int]}]
metrics: {likes: bigint, retweets: bigint, replies: bigint, score: double}
