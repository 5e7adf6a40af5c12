/* The leaves are cut into shares of neighbours. A share walks down to its own, and so holds the
 * levels of one path at a time. */
#include "codec/parquet/row_group.h"

#include "codec/parquet/chunk.h"
#include "codec/parquet/levels.h"

enum {
    SHARES = 16,      /* if the leaves are of even sizes */
    CHUNK_COST = 256, /* in bytes of values that take as long */
};

typedef struct {
    const weir_parquet_node *first, *end;
    size_t cost;
    weir_buffer out, notes;
} share;

typedef struct {
    const weir_parquet_layout *layout;
    const weir_parquet_stream *streams;
    weir_buffer shares;
} row_group;

typedef struct {
    const weir_parquet_stream *streams;
    share *share;
    weir_parquet_chunk_writer writer;
    weir_buffer *levels; /* by depth */
} walk;

/* Where a chunk and its note are in a share's buffers. */
typedef struct {
    size_t out_start, out_end, notes_start, notes_end;
} chunk_place;

static void append_own(weir_buffer *buffer, size_t start, size_t end)
{
    uint8_t *room = weir_buffer_extend(buffer, end - start);
    memcpy(room, buffer->data + start, end - start);
}

static void write_children(walk *self, const weir_parquet_node *parent)
{
    share *own = self->share;
    /* Sibling leaves with no values have the same bytes, whatever their types. */
    chunk_place empty = {0};
    for (const weir_parquet_node *node = parent + 1; node < parent->end; node = node->end) {
        if (node->end <= own->first || node >= own->end)
            continue;
        const weir_parquet_stream *stream = &self->streams[node->number];
        bool is_empty_leaf = node->is_leaf && node->is_optional && stream->count == 0;
        if (is_empty_leaf && empty.out_end) {
            append_own(&own->out, empty.out_start, empty.out_end);
            append_own(&own->notes, empty.notes_start, empty.notes_end);
            continue;
        }
        weir_buffer *levels = &self->levels[node->depth];
        weir_parquet_levels(node, stream, levels - 1, levels);
        if (!node->is_leaf) {
            write_children(self, node);
            continue;
        }
        size_t out_start = own->out.size;
        size_t notes_start = own->notes.size;
        weir_parquet_write_chunk(&self->writer, node, stream, levels, &own->out, &own->notes);
        if (is_empty_leaf)
            empty = (chunk_place){out_start, own->out.size, notes_start, own->notes.size};
    }
}

static void write_share(void *context, size_t index)
{
    const row_group *group = context;
    const weir_parquet_layout *layout = group->layout;
    walk self = {.streams = group->streams,
                 .share = &WEIR_ITEMS(&group->shares, share)[index],
                 .writer = {.compression = layout->compression},
                 .levels = weir_alloc(layout->max_depth + 1, sizeof(weir_buffer))};
    *WEIR_PUSH(self.levels, weir_parquet_run) =
        (weir_parquet_run){.count = (uint32_t)group->streams->count};
    weir_buffer_reserve(&self.share->out, self.share->cost);
    write_children(&self, layout->nodes);
    weir_parquet_chunk_writer_release(&self.writer);
    for (size_t i = 0; i <= layout->max_depth; i++)
        weir_buffer_release(&self.levels[i]);
    free(self.levels);
}

static void cut_shares(row_group *group, size_t wanted)
{
    const weir_parquet_layout *layout = group->layout;
    size_t total = 0;
    for (size_t i = 0; i < layout->leaf_count; i++)
        total += group->streams[layout->leaves[i]->number].size + CHUNK_COST;
    for (size_t i = 0; i < layout->leaf_count; i++) {
        const weir_parquet_node *leaf = layout->leaves[i];
        size_t cost = group->streams[leaf->number].size + CHUNK_COST;
        if (i == 0 || WEIR_LAST(&group->shares, share)->cost + cost > total / wanted)
            *WEIR_PUSH(&group->shares, share) = (share){.first = leaf};
        WEIR_LAST(&group->shares, share)->end = leaf->end;
        WEIR_LAST(&group->shares, share)->cost += cost;
    }
}

/* The largest share has written to `out` itself, from `start` on. The others go around it. */
static void join_shares(row_group *group, const share *largest, size_t start, weir_buffer *out,
                        weir_buffer *notes)
{
    size_t largest_size = out->size - start;
    size_t others_size = 0;
    WEIR_FOR_EACH (share, each, &group->shares)
        others_size += each->out.size;
    weir_buffer_extend(out, others_size);
    size_t at = start;
    for (const share *each = WEIR_ITEMS(&group->shares, share); each < largest; each++)
        at += each->out.size;
    memmove(out->data + at, out->data + start, largest_size);
    at = start;
    WEIR_FOR_EACH (share, each, &group->shares) {
        if (each != largest)
            memcpy(out->data + at, each->out.data, each->out.size);
        at += each == largest ? largest_size : each->out.size;
        weir_buffer_append(notes, each->notes.data, each->notes.size);
        weir_buffer_release(&each->out);
        weir_buffer_release(&each->notes);
    }
}

void weir_parquet_write_row_group(const weir_parquet_layout *layout, const weir_bytes *pieces,
                                  size_t count, weir_pool *pool, weir_buffer *out,
                                  weir_buffer *notes)
{
    weir_parquet_stream *streams = weir_parquet_streams_new(layout, pieces, count);
    row_group group = {.layout = layout, .streams = streams};
    cut_shares(&group, pool ? SHARES : 1);
    share *largest = WEIR_ITEMS(&group.shares, share);
    size_t total_cost = 0;
    WEIR_FOR_EACH (share, each, &group.shares) {
        largest = each->cost > largest->cost ? each : largest;
        total_cost += each->cost;
    }
    /* Room that is never touched costs nothing, while growing copies and faults pages in. */
    weir_buffer_reserve(out, total_cost);
    size_t start = out->size;
    largest->out = *out;
    if (pool)
        weir_pool_for_each(pool, WEIR_COUNT(&group.shares, share), write_share, &group);
    else
        write_share(&group, 0);
    weir_parquet_streams_free(layout, streams);
    *out = largest->out;
    largest->out = (weir_buffer){0};
    join_shares(&group, largest, start, out, notes);
    weir_buffer_release(&group.shares);
}
