/* One shard's keys in the order of one view, as a heap per group. It is kept up as totals change,
 * so reading the best few costs only those few. */
#pragma once

#include "core/key_table.h"
#include "window/plan.h"

/* Kept for the ranking in each key's value, which starts with the key's partial. */
typedef struct {
    uint32_t group;    /* its slot */
    uint32_t position; /* in the group's heap, plus 1; 0 if it is not ranked yet */
} weir_rank_link;

typedef struct {
    const weir_window_plan *plan;
    const weir_view *view;
    const weir_key_table *keys;
    size_t link_offset;
    uint64_t hash_seed;
    weir_key_table groups; /* a weir_buffer, the heap */
    weir_buffer group_key;
} weir_ranking;

void weir_ranking_init(weir_ranking *ranking, const weir_window_plan *plan, const weir_view *view,
                       const weir_key_table *keys, size_t link_offset, uint64_t hash_seed);
void weir_ranking_release(weir_ranking *ranking);
void weir_ranking_clear(weir_ranking *ranking);

/* After a key was added or its partial changed. */
void weir_ranking_update(weir_ranking *ranking, uint32_t slot);
/* Before a key is removed. */
void weir_ranking_remove(weir_ranking *ranking, uint32_t slot);

/* Scratch for reading. A zeroed one is empty. */
typedef struct {
    weir_buffer groups, frontier;
} weir_rank_reader;

typedef weir_status weir_rank_visitor(void *context, weir_bytes key, const uint8_t *partial,
                                      weir_error *err);

/* Visits the view's rows over all shards: group by group in order, and in each the best first. */
weir_status weir_rankings_read(weir_rank_reader *reader, const weir_ranking *const *shards,
                               size_t shard_count, weir_rank_visitor *visit, void *context,
                               weir_error *err);
void weir_rank_reader_release(weir_rank_reader *reader);
