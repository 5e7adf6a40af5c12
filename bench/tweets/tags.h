/* Hashtags with Zipf popularity: the tag of rank k is drawn in proportion to 1/k. */
#pragma once

#include "bench/tweets/random.h"
#include "bench/tweets/words.h"
#include "core/buffer.h"

typedef struct {
    const word_list *topics;
    uint32_t count;
    double *cumulative; /* of the weights, by rank */
} tag_table;

/* The first tags are the topics, then come pairs of them, then pairs with a number. */
void tag_table_init(tag_table *table, const word_list *topics, uint32_t count);
void tag_table_release(tag_table *table);

/* Weighs the tags anew: each rises and falls around its place, with a period of its own. */
void tag_table_drift(tag_table *table, int64_t second);

/* Appends a tag without its `#`, as CamelCase, lower case or capitals. */
void tag_table_draw(const tag_table *table, tweet_random *random, weir_buffer *out);
