#include "codec/parquet/rle.h"

#include "codec/parquet/bits.h"
#include "core/wire.h"

enum {
    GROUP = 8
};

static size_t value_size(unsigned width)
{
    return (width + 7) / 8;
}

/* Whether a run saves more than its own bytes and the header of the packed values after it. */
static bool is_long(size_t count, unsigned width)
{
    return count >= GROUP && count * width > 8 * (value_size(width) + 2);
}

static inline void put_run(uint32_t value, size_t count, unsigned width, weir_buffer *out)
{
    weir_put_varint(out, count << 1);
    memcpy(weir_buffer_extend(out, value_size(width)), &value, sizeof value);
}

static void put_packed(const uint32_t *values, size_t count, unsigned width, weir_buffer *out)
{
    if (count == 0)
        return;
    size_t groups = (count + GROUP - 1) / GROUP;
    weir_put_varint(out, groups << 1 | 1);
    weir_bit_writer bits = {.next = weir_buffer_extend(out, groups * width)};
    for (size_t i = 0; i < count; i++)
        weir_put_bits(&bits, values[i], width);
    for (size_t i = count; i % GROUP; i++)
        weir_put_bits(&bits, 0, width);
}

static size_t run_length(const uint32_t *values, size_t count)
{
    size_t length = 1;
    while (length < count && values[length] == values[0])
        length++;
    return length;
}

void weir_rle_encode(const uint32_t *values, size_t count, unsigned width, weir_buffer *out)
{
    size_t written = 0;
    /* A run is only looked for where a group could end, and with one branch. */
    for (size_t at = 0; at + GROUP <= count;) {
        bool is_even = !memcmp(values + at, values + at + 1, (GROUP - 1) * sizeof *values);
        size_t length = is_even ? run_length(values + at, count - at) : 0;
        if (!is_long(length, width)) {
            at += GROUP;
            continue;
        }
        put_packed(values + written, at - written, width, out);
        put_run(values[at], length, width, out);
        written = at += length;
    }
    put_packed(values + written, count - written, width, out);
}

static inline void hold(weir_rle_writer *writer, size_t count)
{
    uint32_t value = writer->value;
    uint32_t *room = weir_buffer_extend(&writer->held, count * sizeof *room);
    for (size_t i = 0; i < count; i += GROUP) /* the rest of a group goes into the padding */
        for (size_t j = 0; j < GROUP; j++)
            room[i + j] = value;
    writer->count -= count;
}

/* Writes the held values as runs if that is smaller. Otherwise it packs them, and completes their
 * last group from the growing run. */
static void put_held(weir_rle_writer *writer)
{
    size_t count = WEIR_COUNT(&writer->held, uint32_t);
    size_t packed_size = 1 + (count + GROUP - 1) / GROUP * writer->width;
    if (writer->held_runs * (1 + value_size(writer->width)) <= packed_size) {
        const uint32_t *values = WEIR_ITEMS(&writer->held, uint32_t);
        for (size_t at = 0, length; at < count; at += length) {
            length = run_length(values + at, count - at);
            put_run(values[at], length, writer->width, writer->out);
        }
    } else {
        hold(writer, WEIR_MIN(-count % GROUP, writer->count));
        put_packed(WEIR_ITEMS(&writer->held, uint32_t), WEIR_COUNT(&writer->held, uint32_t),
                   writer->width, writer->out);
    }
    writer->held.size = writer->held_runs = 0;
}

void weir_rle_end_run(weir_rle_writer *writer)
{
    if (is_long(writer->count, writer->width)) {
        if (writer->held_runs)
            put_held(writer);
        put_run(writer->value, writer->count, writer->width, writer->out);
        writer->count = 0;
    } else if (writer->count) {
        hold(writer, writer->count);
        writer->held_runs++;
    }
}

void weir_rle_finish(weir_rle_writer *writer)
{
    weir_rle_end_run(writer);
    put_held(writer);
}
