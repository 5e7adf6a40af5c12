#include "window/ranking.h"

#include "core/row_key.h"

#include <endian.h>

enum {
    FAN_OUT = 4
};

/* All that most comparisons need, so that they leave the keys' own cache lines alone. */
typedef struct {
    weir_uint128 merit;
    uint64_t key_start; /* its first bytes, big-endian */
    uint32_t slot;
} ranked_key;

static bool ranks_before(const weir_key_table *a_keys, const ranked_key *a,
                         const weir_key_table *b_keys, const ranked_key *b)
{
    if (a->merit != b->merit)
        return a->merit > b->merit;
    if (a->key_start != b->key_start)
        return a->key_start < b->key_start;
    return weir_bytes_compare(weir_key_table_key(a_keys, a->slot),
                              weir_key_table_key(b_keys, b->slot)) < 0;
}

static weir_rank_link *link_of(const weir_ranking *ranking, uint32_t slot)
{
    return (void *)((uint8_t *)weir_key_table_value(ranking->keys, slot) + ranking->link_offset);
}

static weir_buffer *heap_of(const weir_ranking *ranking, uint32_t group)
{
    return weir_key_table_value(&ranking->groups, group);
}

static void put(const weir_ranking *ranking, ranked_key *heap, size_t at, const ranked_key *key)
{
    heap[at] = *key;
    link_of(ranking, key->slot)->position = (uint32_t)at + 1;
}

/* These two move the hole at `at` to where `key` belongs, and fill it. */

static void sift_up(const weir_ranking *ranking, const weir_buffer *buffer, size_t at,
                    ranked_key key)
{
    ranked_key *heap = WEIR_ITEMS(buffer, ranked_key);
    const weir_key_table *keys = ranking->keys;
    for (; at > 0 && ranks_before(keys, &key, keys, &heap[(at - 1) / FAN_OUT]);
         at = (at - 1) / FAN_OUT)
        put(ranking, heap, at, &heap[(at - 1) / FAN_OUT]);
    put(ranking, heap, at, &key);
}

static void sift_down(const weir_ranking *ranking, const weir_buffer *buffer, size_t at,
                      ranked_key key)
{
    ranked_key *heap = WEIR_ITEMS(buffer, ranked_key);
    const weir_key_table *keys = ranking->keys;
    size_t count = WEIR_COUNT(buffer, ranked_key);
    for (size_t first; (first = at * FAN_OUT + 1) < count;) {
        size_t best = first;
        for (size_t child = first + 1; child < WEIR_MIN(first + FAN_OUT, count); child++)
            if (ranks_before(keys, &heap[child], keys, &heap[best]))
                best = child;
        if (!ranks_before(keys, &heap[best], keys, &key))
            break;
        put(ranking, heap, at, &heap[best]);
        at = best;
    }
    put(ranking, heap, at, &key);
}

static void replace(const weir_ranking *ranking, const weir_buffer *heap, size_t at, ranked_key key)
{
    if (ranks_before(ranking->keys, &key, ranking->keys, &WEIR_ITEMS(heap, ranked_key)[at]))
        sift_up(ranking, heap, at, key);
    else
        sift_down(ranking, heap, at, key);
}

/* Nulls have none, so they come last in both directions. */
static weir_uint128 merit_of(const weir_ranking *ranking, uint32_t slot)
{
    const weir_aggregate *by = ranking->view->by;
    const uint8_t *partial = weir_key_table_value(ranking->keys, slot);
    weir_int128 order;
    if (!by || !by->kind->order(by, partial + by->offset, &order))
        return 0;
    return (weir_uint128)order ^ weir_merit_mask(ranking->view->ascending);
}

static weir_bytes key_column(const weir_window_plan *plan, weir_bytes key, size_t index)
{
    for (size_t i = 0; i < index; i++)
        weir_key_take(&key, plan->keys[i], NULL);
    const uint8_t *start = key.data;
    weir_key_take(&key, plan->keys[index], NULL);
    return (weir_bytes){start, (size_t)(key.data - start)};
}

static uint32_t find_group(weir_ranking *ranking, weir_bytes key)
{
    const weir_view *view = ranking->view;
    if (view->group_key_count == 0 && ranking->groups.count)
        return 0;
    ranking->group_key.size = 0;
    for (size_t i = 0; i < view->group_key_count; i++) {
        weir_bytes part = key_column(ranking->plan, key, view->group_keys[i]);
        weir_buffer_append(&ranking->group_key, part.data, part.size);
    }
    weir_bytes group = weir_buffer_bytes(&ranking->group_key);
    return weir_key_table_add(&ranking->groups, group,
                              (uint32_t)weir_hash(group, ranking->hash_seed));
}

void weir_ranking_update(weir_ranking *ranking, uint32_t slot)
{
    weir_rank_link *link = link_of(ranking, slot);
    if (link->position) {
        const weir_buffer *heap = heap_of(ranking, link->group);
        ranked_key changed = WEIR_ITEMS(heap, ranked_key)[link->position - 1];
        weir_uint128 before = changed.merit;
        changed.merit = merit_of(ranking, slot);
        if (changed.merit != before)
            replace(ranking, heap, link->position - 1, changed);
        return;
    }
    weir_bytes key = weir_key_table_key(ranking->keys, slot);
    uint64_t start; /* a short key is padded with zeros */
    memcpy(&start, key.data, sizeof start);
    link->group = find_group(ranking, key);
    weir_buffer *heap = heap_of(ranking, link->group);
    weir_buffer_extend(heap, sizeof(ranked_key));
    sift_up(ranking, heap, WEIR_COUNT(heap, ranked_key) - 1,
            (ranked_key){merit_of(ranking, slot), be64toh(start), slot});
}

void weir_ranking_remove(weir_ranking *ranking, uint32_t slot)
{
    const weir_rank_link *link = link_of(ranking, slot);
    weir_buffer *heap = heap_of(ranking, link->group);
    ranked_key last = *WEIR_LAST(heap, ranked_key);
    heap->size -= sizeof last;
    if (last.slot != slot)
        replace(ranking, heap, link->position - 1, last);
    if (heap->size == 0 && ranking->view->group_key_count) {
        weir_buffer_release(heap);
        weir_key_table_remove(&ranking->groups, link->group);
    }
}

void weir_ranking_init(weir_ranking *ranking, const weir_window_plan *plan, const weir_view *view,
                       const weir_key_table *keys, size_t link_offset, uint64_t hash_seed)
{
    *ranking = (weir_ranking){.plan = plan,
                              .view = view,
                              .keys = keys,
                              .link_offset = link_offset,
                              .hash_seed = hash_seed};
    weir_key_table_init(&ranking->groups, sizeof(weir_buffer), false);
}

void weir_ranking_clear(weir_ranking *ranking)
{
    for (uint32_t group = 0; group < ranking->groups.slot_count; group++)
        weir_buffer_release(heap_of(ranking, group));
    weir_key_table_clear(&ranking->groups);
}

void weir_ranking_release(weir_ranking *ranking)
{
    weir_ranking_clear(ranking);
    weir_key_table_release(&ranking->groups);
    weir_buffer_release(&ranking->group_key);
}

/* Reading. The next best key is the root of a heap or a child of a key that has been read, so a
 * small heap of those, the frontier, yields the keys of all shards in order. */

/* One shard's part of a group. */
typedef struct {
    weir_bytes key;
    const weir_key_table *keys;
    const weir_buffer *heap;
} group_part;

typedef struct {
    ranked_key key;
    const group_part *part;
    size_t at;
} candidate;

static bool comes_first(const candidate *a, const candidate *b)
{
    return ranks_before(a->part->keys, &a->key, b->part->keys, &b->key);
}

static void offer(weir_buffer *frontier, const group_part *part, size_t position)
{
    candidate offered = {WEIR_ITEMS(part->heap, ranked_key)[position], part, position};
    size_t at = WEIR_COUNT(frontier, candidate);
    weir_buffer_extend(frontier, sizeof offered);
    candidate *heap = WEIR_ITEMS(frontier, candidate);
    for (; at > 0 && comes_first(&offered, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = offered;
}

static candidate take_best(weir_buffer *frontier)
{
    candidate *heap = WEIR_ITEMS(frontier, candidate);
    candidate best = heap[0];
    frontier->size -= sizeof best;
    size_t count = WEIR_COUNT(frontier, candidate);
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && comes_first(&heap[child + 1], &heap[child]);
        if (!comes_first(&heap[child], &heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return best;
}

static weir_status read_frontier(weir_buffer *frontier, size_t limit, weir_rank_visitor *visit,
                                 void *context, weir_error *err)
{
    for (size_t taken = 0; taken < limit && frontier->size; taken++) {
        candidate best = take_best(frontier);
        const weir_key_table *keys = best.part->keys;
        WEIR_TRY(visit(context, weir_key_table_key(keys, best.key.slot),
                       weir_key_table_value(keys, best.key.slot), err));
        size_t first = best.at * FAN_OUT + 1;
        size_t end = WEIR_MIN(first + FAN_OUT, WEIR_COUNT(best.part->heap, ranked_key));
        for (size_t child = first; child < end; child++)
            offer(frontier, best.part, child);
    }
    frontier->size = 0;
    return WEIR_OK;
}

static int compare_groups(const void *a, const void *b)
{
    return weir_bytes_compare(((const group_part *)a)->key, ((const group_part *)b)->key);
}

weir_status weir_rankings_read(weir_rank_reader *reader, const weir_ranking *const *shards,
                               size_t shard_count, weir_rank_visitor *visit, void *context,
                               weir_error *err)
{
    const weir_view *view = shards[0]->view;
    reader->groups.size = reader->frontier.size = 0;
    for (size_t i = 0; i < shard_count; i++) {
        const weir_ranking *ranking = shards[i];
        for (uint32_t group = 0; group < ranking->groups.slot_count; group++)
            if (heap_of(ranking, group)->size)
                *WEIR_PUSH(&reader->groups, group_part) =
                    (group_part){weir_key_table_key(&ranking->groups, group), ranking->keys,
                                 heap_of(ranking, group)};
    }
    group_part *parts = WEIR_ITEMS(&reader->groups, group_part);
    size_t count = WEIR_COUNT(&reader->groups, group_part);
    if (view->group_key_count && count > 1)
        qsort(parts, count, sizeof *parts, compare_groups);
    for (size_t i = 0; i < count; i++) {
        offer(&reader->frontier, &parts[i], 0);
        if (i + 1 == count || !weir_bytes_equal(parts[i].key, parts[i + 1].key))
            WEIR_TRY(read_frontier(&reader->frontier, view->limit, visit, context, err));
    }
    return WEIR_OK;
}

void weir_rank_reader_release(weir_rank_reader *reader)
{
    weir_buffer_release(&reader->groups);
    weir_buffer_release(&reader->frontier);
}
