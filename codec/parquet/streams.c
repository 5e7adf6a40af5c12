/* Pieces, read a node at a time. */
#include "codec/parquet/piece.h"
#include "core/wire.h"

enum {
    PREFETCH_DISTANCE = 8 /* in fragments, which lie far apart */
};

size_t weir_parquet_piece_rows(weir_bytes piece)
{
    return weir_take_varint(&piece);
}

static inline weir_parquet_fragment take_fragment(const weir_parquet_node *node, weir_bytes *in)
{
    weir_parquet_fragment fragment = {.count = weir_take_varint(in)};
    fragment.extent = weir_parquet_has_lengths(node) ? weir_take_varint(in) : 0;
    fragment.spans = weir_take_bytes(in);
    fragment.values = weir_take(in, fragment.count * node->width);
    fragment.bytes = weir_take(in, node->is_leaf ? fragment.extent : 0);
    return fragment;
}

static void add_piece(const weir_parquet_layout *layout, weir_parquet_stream *streams,
                      weir_bytes piece)
{
    streams->first_child_slot = streams->count;
    streams->count += weir_take_varint(&piece);
    while (piece.size) {
        const weir_parquet_node *node = &layout->nodes[weir_take_varint(&piece)];
        weir_parquet_stream *stream = &streams[node->number];
        weir_parquet_place place = {piece.data, streams[node->parent->number].first_child_slot};
        weir_parquet_fragment fragment = take_fragment(node, &piece);
        *WEIR_PUSH(&stream->places, weir_parquet_place) = place;
        stream->first_child_slot = node->has_items ? stream->extent : stream->count;
        stream->count += fragment.count;
        stream->extent += fragment.extent;
        stream->size += (size_t)(piece.data - place.start);
    }
}

weir_parquet_stream *weir_parquet_streams_new(const weir_parquet_layout *layout,
                                              const weir_bytes *pieces, size_t count)
{
    weir_parquet_stream *streams = weir_alloc(layout->node_count, sizeof *streams);
    for (size_t i = 0; i < count; i++)
        add_piece(layout, streams, pieces[i]);
    return streams;
}

void weir_parquet_streams_free(const weir_parquet_layout *layout, weir_parquet_stream *streams)
{
    for (size_t i = 0; i < layout->node_count; i++)
        weir_buffer_release(&streams[i].places);
    free(streams);
}

weir_parquet_cursor weir_parquet_cursor_new(const weir_parquet_node *node,
                                            const weir_parquet_stream *stream)
{
    const weir_parquet_place *places = WEIR_ITEMS(&stream->places, const weir_parquet_place);
    size_t count = WEIR_COUNT(&stream->places, weir_parquet_place);
    return (weir_parquet_cursor){
        .node = node, .next = places, .end = count ? places + count : NULL};
}

void weir_parquet_cursor_advance(weir_parquet_cursor *cursor)
{
    assert(cursor->next != cursor->end);
    if (cursor->end - cursor->next > PREFETCH_DISTANCE)
        __builtin_prefetch(cursor->next[PREFETCH_DISTANCE].start);
    /* add_piece has checked its size. */
    weir_bytes in = {cursor->next++->start, SIZE_MAX};
    cursor->fragment = take_fragment(cursor->node, &in);
}

/* Reads whole words, of which the padding has enough, and shifts off what is not the value's. */
static void widen(const uint8_t *from, size_t width, size_t count, int64_t *to)
{
    unsigned spare_bits = 64 - 8 * (unsigned)width;
    for (size_t i = 0; i < count; i++) {
        uint64_t word;
        memcpy(&word, from + i * width, sizeof word);
        to[i] = (int64_t)(word << spare_bits) >> spare_bits;
    }
}

static void point_at_bytes(const weir_parquet_node *leaf, weir_parquet_fragment *fragment,
                           size_t count, weir_bytes *to)
{
    if (leaf->type == WEIR_PARQUET_FIXED_BYTES) {
        for (size_t i = 0; i < count; i++)
            to[i] = (weir_bytes){fragment->values + i * leaf->width, leaf->width};
        return;
    }
    const uint8_t *lengths = fragment->values;
    const uint8_t *bytes = fragment->bytes;
    for (size_t i = 0; i < count; i++) {
        uint32_t size;
        memcpy(&size, lengths + i * sizeof size, sizeof size);
        to[i] = (weir_bytes){bytes, size};
        bytes += size;
    }
    fragment->bytes = bytes;
}

void weir_parquet_cursor_read(weir_parquet_cursor *cursor, size_t count, weir_buffer *values)
{
    const weir_parquet_node *node = cursor->node;
    weir_parquet_fragment *fragment = &cursor->fragment;
    while (count) {
        if (fragment->count == 0)
            weir_parquet_cursor_advance(cursor);
        size_t taken = WEIR_MIN(count, fragment->count);
        if (node->has_items || weir_parquet_is_number(node))
            widen(fragment->values, node->width, taken,
                  weir_buffer_extend(values, taken * sizeof(int64_t)));
        else
            point_at_bytes(node, fragment, taken,
                           weir_buffer_extend(values, taken * sizeof(weir_bytes)));
        fragment->values += taken * node->width;
        fragment->count -= taken;
        count -= taken;
    }
}
