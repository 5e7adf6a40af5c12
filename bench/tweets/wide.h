/* Events of 5 columns, whose `payload` has 40 kinds of 50 leaves. An event fills part of one kind.
 */
#pragma once

#include "bench/tweets/random.h"
#include "core/buffer.h"

/* Appends `"type":...,"user":...,"payload":{...}`. */
void wide_write_members(tweet_random *random, int64_t time_ms, weir_buffer *json);

/* Appends the events' schema as JSON, which is YAML too. */
void wide_write_schema(weir_buffer *json);
