#include "window/shortlist.h"

#include "core/alloc.h"
#include "core/wire.h"

enum {
    SLACK = 128
};

void weir_shortlist_init(weir_shortlist *list, size_t limit)
{
    *list = (weir_shortlist){.limit = limit};
    weir_key_table_init(&list->cutoffs, sizeof(weir_bytes), true);
}

void weir_shortlist_release(weir_shortlist *list)
{
    weir_buffer_release(&list->kept);
    weir_buffer_release(&list->added);
    weir_buffer_release(&list->nominees);
    weir_buffer_release(&list->spare);
    weir_key_table_release(&list->cutoffs);
}

void weir_shortlist_clear(weir_shortlist *list)
{
    list->kept.size = list->added.size = list->nominees.size = list->added_count = 0;
    weir_key_table_clear(&list->cutoffs);
}

static void put_nominee(weir_buffer *out, const weir_nominee *nominee)
{
    weir_put_bytes(out, nominee->bytes);
    weir_put_varint(out, nominee->scope_size);
    weir_put_varint(out, nominee->row_start);
    weir_put_int64(out, nominee->time);
}

weir_nominee weir_take_nominee(weir_bytes *entries)
{
    weir_nominee nominee = {.bytes = weir_take_bytes(entries)};
    nominee.scope_size = weir_take_varint(entries);
    nominee.row_start = weir_take_varint(entries);
    nominee.time = weir_take_int64(entries);
    return nominee;
}

static weir_bytes scope_of(const weir_nominee *nominee)
{
    return (weir_bytes){nominee->bytes.data, nominee->scope_size};
}

static uint32_t hash_scope(const weir_shortlist *list, weir_bytes scope)
{
    return (uint32_t)weir_hash(scope, list->hash_seed);
}

bool weir_shortlist_excludes(const weir_shortlist *list, weir_bytes start, size_t scope_size)
{
    weir_bytes scope = {start.data, scope_size};
    const weir_bytes *cutoff = weir_key_table_find(&list->cutoffs, scope, hash_scope(list, scope));
    return cutoff && weir_bytes_compare(start, *cutoff) > 0;
}

bool weir_shortlist_add(weir_shortlist *list, const weir_nominee *nominee)
{
    put_nominee(&list->added, nominee);
    return ++list->added_count > WEIR_COUNT(&list->nominees, weir_nominee) + SLACK;
}

static int compare_nominees(const void *a, const void *b)
{
    return weir_bytes_compare(((const weir_nominee *)a)->bytes, ((const weir_nominee *)b)->bytes);
}

static void list_nominees(weir_shortlist *list, const weir_buffer *entries)
{
    for (weir_bytes rest = weir_buffer_bytes(entries); rest.size;)
        *WEIR_PUSH(&list->nominees, weir_nominee) = weir_take_nominee(&rest);
}

/* A fused window's rows come in order already. */
static void sort_nominees(const weir_buffer *buffer)
{
    weir_nominee *nominees = WEIR_ITEMS(buffer, weir_nominee);
    size_t count = WEIR_COUNT(buffer, weir_nominee);
    size_t sorted = 1;
    while (sorted < count && compare_nominees(&nominees[sorted - 1], &nominees[sorted]) <= 0)
        sorted++;
    if (sorted < count)
        qsort(nominees, count, sizeof *nominees, compare_nominees);
}

/* Sets each nominee's rank in its scope. */
static void rank_nominees(const weir_buffer *buffer)
{
    const weir_nominee *previous = NULL;
    WEIR_FOR_EACH (weir_nominee, nominee, buffer) {
        bool follows = previous && weir_bytes_equal(scope_of(previous), scope_of(nominee));
        nominee->rank = follows ? previous->rank + 1 : 1;
        previous = nominee;
    }
}

void weir_shortlist_trim(weir_shortlist *list)
{
    list_nominees(list, &list->added);
    sort_nominees(&list->nominees);
    rank_nominees(&list->nominees);
    weir_buffer best = list->spare;
    best.size = 0;
    WEIR_FOR_EACH (weir_nominee, nominee, &list->nominees)
        if (nominee->rank <= list->limit)
            put_nominee(&best, nominee);

    weir_shortlist_clear(list);
    list->spare = list->kept;
    list->kept = best;
    list_nominees(list, &list->kept);
    rank_nominees(&list->nominees);
    WEIR_FOR_EACH (weir_nominee, nominee, &list->nominees) {
        if (nominee->rank < list->limit)
            continue;
        weir_bytes scope = scope_of(nominee);
        uint32_t slot = weir_key_table_add(&list->cutoffs, scope, hash_scope(list, scope));
        *(weir_bytes *)weir_key_table_value(&list->cutoffs, slot) = nominee->bytes;
    }
}
