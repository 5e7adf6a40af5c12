#include "codec/parquet/values.h"

#include "codec/parquet/bits.h"
#include "codec/parquet/thrift.h"

enum {
    MINIBLOCK = 32,
    MINIBLOCKS = 4,
    BLOCK = MINIBLOCK * MINIBLOCKS,
};

static void pack_miniblock(const uint64_t *values, unsigned width, weir_buffer *out)
{
    weir_bit_writer bits = {.next = weir_buffer_extend(out, MINIBLOCK / 8 * (size_t)width)};
    if (width <= 28) {
        for (size_t i = 0; i < MINIBLOCK; i += 2)
            weir_put_bits(&bits, values[i] | values[i + 1] << width, 2 * width);
        return;
    }
    unsigned low = width / 2;
    for (size_t i = 0; i < MINIBLOCK; i++) {
        weir_put_bits(&bits, values[i] & ((UINT64_C(1) << low) - 1), low);
        weir_put_bits(&bits, values[i] >> low, width - low);
    }
}

/*   least delta:zigzag  width:u8 of each miniblock  miniblocks of the deltas less the least
 *
 * `values[-1]` is the one before. Deltas wrap around at the type's width, as readers' sums do. */
static void put_delta_block(const int64_t *values, size_t count, bool is_32_bits, weir_buffer *out)
{
    uint64_t deltas[BLOCK];
    int64_t least = INT64_MAX;
    const int64_t *before = values - 1;
    for (size_t i = 0; i < count; i++) {
        uint64_t wrapped = (uint64_t)values[i] - (uint64_t)before[i];
        int64_t delta = is_32_bits ? (int32_t)wrapped : (int64_t)wrapped;
        least = WEIR_MIN(least, delta);
        deltas[i] = (uint64_t)delta;
    }
    for (size_t i = count; i % MINIBLOCK; i++)
        deltas[i] = (uint64_t)least;
    weir_put_zigzag(out, least);
    size_t widths_at = out->size;
    memset(weir_buffer_extend(out, MINIBLOCKS), 0, MINIBLOCKS);
    for (size_t start = 0; start < count; start += MINIBLOCK) {
        uint64_t *miniblock = deltas + start;
        uint64_t all = 0;
        for (size_t i = 0; i < MINIBLOCK; i++)
            all |= miniblock[i] -= (uint64_t)least;
        unsigned width = weir_bit_width(all);
        out->data[widths_at + start / MINIBLOCK] = (uint8_t)width;
        if (width)
            pack_miniblock(miniblock, width, out);
    }
}

/*   block size:varint  miniblocks a block:varint  count:varint  first value:zigzag  blocks */
static void put_deltas(const weir_buffer *numbers, bool is_32_bits, weir_buffer *out)
{
    const int64_t *values = WEIR_ITEMS(numbers, const int64_t);
    size_t count = WEIR_COUNT(numbers, int64_t);
    weir_put_varint(out, BLOCK);
    weir_put_varint(out, MINIBLOCKS);
    weir_put_varint(out, count);
    weir_put_zigzag(out, count ? values[0] : 0);
    for (size_t start = 1; start < count; start += BLOCK)
        put_delta_block(values + start, WEIR_MIN(count - start, BLOCK), is_32_bits, out);
}

/* The lengths as deltas, then the bytes. */
static void put_lengths_and_bytes(const weir_buffer *values, weir_buffer *out)
{
    const weir_bytes *strings = WEIR_ITEMS(values, const weir_bytes);
    size_t count = WEIR_COUNT(values, weir_bytes);
    weir_buffer numbers = {0};
    int64_t *lengths = weir_buffer_extend(&numbers, count * sizeof *lengths);
    for (size_t i = 0; i < count; i++)
        lengths[i] = (int64_t)strings[i].size;
    put_deltas(&numbers, true, out);
    weir_buffer_release(&numbers);
    /* The values of one fragment lie side by side. */
    for (size_t i = 0; i < count;) {
        weir_bytes joined = strings[i++];
        while (i < count && strings[i].data == joined.data + joined.size)
            joined.size += strings[i++].size;
        weir_buffer_append(out, joined.data, joined.size);
    }
}

/* Both are padded. */
static size_t common_prefix(weir_bytes a, weir_bytes b)
{
    size_t limit = WEIR_MIN(a.size, b.size);
    for (size_t at = 0; at < limit; at += sizeof(uint64_t)) {
        uint64_t words[2];
        memcpy(&words[0], a.data + at, sizeof *words);
        memcpy(&words[1], b.data + at, sizeof *words);
        if (words[0] != words[1])
            return WEIR_MIN(limit, at + (size_t)__builtin_ctzll(words[0] ^ words[1]) / 8);
    }
    return limit;
}

/* How much each shares with the one before, as deltas, and then the rest of each. */
static void put_prefixes_and_suffixes(const weir_buffer *values, weir_buffer *out)
{
    weir_buffer prefixes = {0};
    weir_buffer suffixes = {0};
    weir_bytes before = {0};
    WEIR_FOR_EACH (const weir_bytes, value, values) {
        size_t shared = common_prefix(before, *value);
        *WEIR_PUSH(&prefixes, int64_t) = (int64_t)shared;
        *WEIR_PUSH(&suffixes, weir_bytes) =
            (weir_bytes){value->data + shared, value->size - shared};
        before = *value;
    }
    put_deltas(&prefixes, true, out);
    put_lengths_and_bytes(&suffixes, out);
    weir_buffer_release(&prefixes);
    weir_buffer_release(&suffixes);
}

static void put_plain_numbers(const weir_parquet_node *leaf, const weir_buffer *values,
                              weir_buffer *out)
{
    const int64_t *numbers = WEIR_ITEMS(values, const int64_t);
    size_t count = WEIR_COUNT(values, int64_t);
    if (leaf->type == WEIR_PARQUET_BOOLEAN) {
        weir_bit_writer bits = {.next = weir_buffer_extend(out, (count + 7) / 8)};
        for (size_t i = 0; i < count; i++)
            weir_put_bits(&bits, (uint64_t)numbers[i], 1);
    } else if (leaf->plain_width == sizeof(int32_t)) {
        uint8_t *to = weir_buffer_extend(out, count * sizeof(int32_t));
        for (size_t i = 0; i < count; i++)
            memcpy(to + i * sizeof(int32_t), &numbers[i], sizeof(int32_t));
    } else {
        weir_buffer_append(out, numbers, values->size);
    }
}

static void put_plain_bytes(const weir_parquet_node *leaf, const weir_buffer *values,
                            weir_buffer *out)
{
    WEIR_FOR_EACH (const weir_bytes, value, values) {
        if (leaf->type == WEIR_PARQUET_BYTE_ARRAY)
            weir_buffer_append(out, &(uint32_t){(uint32_t)value->size}, sizeof(uint32_t));
        weir_buffer_append(out, value->data, value->size);
    }
}

void weir_parquet_encode(const weir_parquet_node *leaf, weir_parquet_encoding encoding,
                         const weir_buffer *values, weir_buffer *out)
{
    if (encoding == WEIR_PARQUET_DELTA_BINARY_PACKED)
        put_deltas(values, leaf->type == WEIR_PARQUET_INT32, out);
    else if (encoding == WEIR_PARQUET_DELTA_LENGTH_BYTE_ARRAY)
        put_lengths_and_bytes(values, out);
    else if (encoding == WEIR_PARQUET_DELTA_BYTE_ARRAY)
        put_prefixes_and_suffixes(values, out);
    else if (weir_parquet_is_number(leaf))
        put_plain_numbers(leaf, values, out);
    else
        put_plain_bytes(leaf, values, out);
}

weir_parquet_encoding weir_parquet_try_encodings(const weir_parquet_node *leaf,
                                                 const weir_buffer *sample, weir_buffer *scratch,
                                                 size_t *size)
{
    /* One must come under this share of the best so far, since compression would have found some of
     * what it saves. */
    static const struct {
        weir_parquet_type type;
        weir_parquet_encoding encoding;
        size_t percent;
    } rivals[] = {
        {WEIR_PARQUET_INT32, WEIR_PARQUET_DELTA_BINARY_PACKED, 85},
        {WEIR_PARQUET_INT64, WEIR_PARQUET_DELTA_BINARY_PACKED, 85},
        {WEIR_PARQUET_BYTE_ARRAY, WEIR_PARQUET_DELTA_LENGTH_BYTE_ARRAY, 99},
        {WEIR_PARQUET_BYTE_ARRAY, WEIR_PARQUET_DELTA_BYTE_ARRAY, 50},
    };
    weir_parquet_encoding best = WEIR_PARQUET_PLAIN;
    scratch->size = 0;
    weir_parquet_encode(leaf, best, sample, scratch);
    *size = scratch->size;
    for (size_t i = 0; i < WEIR_LENGTH(rivals); i++) {
        if (rivals[i].type != leaf->type)
            continue;
        scratch->size = 0;
        weir_parquet_encode(leaf, rivals[i].encoding, sample, scratch);
        if (scratch->size * 100 < *size * rivals[i].percent) {
            best = rivals[i].encoding;
            *size = scratch->size;
        }
    }
    return best;
}
