/* Columns to a piece. Rows are handled as ranges, so values are copied in bulk and nulls are
 * skipped a word at a time. Nothing below a null is looked at. */
#include "codec/parquet/piece.h"
#include "core/wire.h"

enum {
    WORD_BITS = 56, /* that one load gives, at any bit of a byte */
    MAX_GUESSED_SIZE = 4 << 20,
};

typedef struct {
    uint32_t start, end;
} range;

typedef struct {
    weir_buffer spans;
    size_t row_size; /* the mean in the last piece */
    size_t depth_count;
    weir_buffer ranges[]; /* by depth: where the children of the node being read have slots */
} shredder;

void *weir_parquet_shredder_new(const void *layout)
{
    size_t depth_count = ((const weir_parquet_layout *)layout)->max_depth + 1;
    shredder *made = weir_alloc(1, sizeof *made + depth_count * sizeof(weir_buffer));
    made->depth_count = depth_count;
    return made;
}

void weir_parquet_shredder_free(void *untyped)
{
    shredder *self = untyped;
    for (size_t i = 0; i < self->depth_count; i++)
        weir_buffer_release(&self->ranges[i]);
    weir_buffer_release(&self->spans);
    free(self);
}

/* The first row from `row` on whose validity is `wanted`, or `end`. */
static inline size_t find_validity(const weir_buffer *validity, size_t row, size_t end, bool wanted)
{
    size_t stop = WEIR_MIN(end, validity->size * 8);
    for (size_t at = row; at < stop; at += WORD_BITS) {
        uint64_t word;
        memcpy(&word, validity->data + at / 8, sizeof word);
        word = ((wanted ? word : ~word) >> at % 8) & ((UINT64_C(1) << WORD_BITS) - 1);
        if (!word)
            continue;
        size_t found = at + (size_t)__builtin_ctzll(word);
        if (found < stop)
            return found;
    }
    return wanted ? WEIR_MAX(row, stop) : end;
}

static void put_span(size_t nulls, size_t filled, weir_buffer *spans)
{
    weir_put_varint(spans, nulls);
    weir_put_varint(spans, filled);
}

/* Narrows `slots` to the rows that are not null. Returns how many those are. */
static size_t find_values(const weir_column *column, const weir_buffer *slots, weir_buffer *found,
                          weir_buffer *spans)
{
    size_t count = 0;
    size_t nulls = 0;
    size_t filled = 0;
    found->size = spans->size = 0;
    WEIR_FOR_EACH (const range, slot, slots) {
        for (size_t row = slot->start; row < slot->end;) {
            size_t start = find_validity(&column->validity, row, slot->end, true);
            if (start > row && filled) {
                put_span(nulls, filled, spans);
                nulls = filled = 0;
            }
            nulls += start - row;
            if (start == slot->end)
                break;
            row = find_validity(&column->validity, start + 1, slot->end, false);
            *WEIR_PUSH(found, range) = (range){(uint32_t)start, (uint32_t)row};
            filled += row - start;
            count += row - start;
        }
    }
    if (filled)
        put_span(nulls, filled, spans);
    return count;
}

/* The bytes or items of some rows. */
static range inner_range(const weir_column *column, range rows)
{
    return (range){(uint32_t)weir_column_offset(column, rows.start),
                   (uint32_t)weir_column_offset(column, rows.end)};
}

static size_t measure_extent(const weir_column *column, const weir_buffer *ranges)
{
    size_t extent = 0;
    WEIR_FOR_EACH (const range, rows, ranges) {
        range inner = inner_range(column, *rows);
        extent += inner.end - inner.start;
    }
    return extent;
}

/* Turns ranges of rows into ranges of their bytes or items, joining those that touch. */
static void descend(const weir_column *column, weir_buffer *ranges)
{
    range *kept = WEIR_ITEMS(ranges, range);
    size_t count = 0;
    WEIR_FOR_EACH (const range, rows, ranges) {
        range inner = inner_range(column, *rows);
        if (count && kept[count - 1].end == inner.start)
            kept[count - 1].end = inner.end;
        else
            kept[count++] = inner;
    }
    ranges->size = count * sizeof *kept;
}

static void copy_ranges(const uint8_t *values, size_t width, const weir_buffer *ranges, uint8_t *to)
{
    WEIR_FOR_EACH (const range, rows, ranges) {
        size_t size = (rows->end - rows->start) * width;
        /* Both sides are padded, and a copy of a constant size is no call. */
        if (size <= 32)
            memcpy(to, values + rows->start * width, 32);
        else
            memcpy(to, values + rows->start * width, size);
        to += size;
    }
}

static void copy_lengths(const weir_column *column, const weir_buffer *ranges, uint8_t *to)
{
    const int32_t *offsets = WEIR_ITEMS(&column->offsets, const int32_t);
    WEIR_FOR_EACH (const range, rows, ranges)
        for (size_t row = rows->start, end = rows->end; row < end; row++, to += sizeof(int32_t))
            memcpy(to, &(int32_t){offsets[row + 1] - offsets[row]}, sizeof(int32_t));
}

static void copy_booleans(const weir_column *column, const weir_buffer *ranges, uint8_t *to)
{
    WEIR_FOR_EACH (const range, rows, ranges)
        for (size_t row = rows->start, end = rows->end; row < end; row++)
            *to++ = weir_column_boolean(column, row);
}

static void copy_decimals(const weir_parquet_node *leaf, const weir_column *column,
                          const weir_buffer *ranges, uint8_t *to)
{
    WEIR_FOR_EACH (const range, rows, ranges) {
        for (size_t row = rows->start; row < rows->end; row++, to += leaf->width) {
            weir_uint128 digits = (weir_uint128)weir_column_wide(column, row);
            if (leaf->type == WEIR_PARQUET_FIXED_BYTES) { /* big-endian */
                digits <<= 8 * (sizeof digits - leaf->width);
                digits = (weir_uint128)__builtin_bswap64((uint64_t)digits) << 64 |
                         __builtin_bswap64((uint64_t)(digits >> 64));
            }
            memcpy(to, &digits, sizeof digits);
        }
    }
}

static void shred_node(shredder *self, const weir_parquet_node *node, const weir_column *column,
                       weir_buffer *piece)
{
    weir_buffer *ranges = &self->ranges[node->depth];
    size_t count = find_values(column, ranges - 1, ranges, &self->spans);
    if (count == 0)
        return;
    bool has_lengths = weir_parquet_has_lengths(node);
    size_t extent = has_lengths ? measure_extent(column, ranges) : 0;
    weir_put_varint(piece, node->number);
    weir_put_varint(piece, count);
    if (has_lengths)
        weir_put_varint(piece, extent);
    weir_put_bytes(piece, weir_buffer_bytes(&self->spans));

    uint8_t *values = weir_buffer_extend(piece, count * node->width);
    if (has_lengths) {
        copy_lengths(column, ranges, values);
        descend(column, ranges);
        if (node->is_leaf)
            copy_ranges(column->values.data, 1, ranges, weir_buffer_extend(piece, extent));
    } else if (node->field->type == WEIR_BOOLEAN) {
        copy_booleans(column, ranges, values);
    } else if (node->field->type == WEIR_DECIMAL) {
        copy_decimals(node, column, ranges, values);
    } else if (node->is_leaf) {
        copy_ranges(column->values.data, node->width, ranges, values);
    }
    for (const weir_parquet_node *child = node + 1; child < node->end; child = child->end)
        shred_node(self, child, column->children[child->position], piece);
}

void weir_parquet_shred(const void *layout, void *untyped, const weir_rows *rows,
                        const uint32_t *selection, size_t count, weir_buffer *piece)
{
    shredder *self = untyped;
    weir_buffer *ranges = self->ranges;
    ranges->size = 0;
    if (!selection) {
        count = rows->count;
        *WEIR_PUSH(ranges, range) = (range){0, (uint32_t)count};
    }
    for (size_t i = 0; selection && i < count; i++) {
        if (i && selection[i] == selection[i - 1] + 1)
            WEIR_LAST(ranges, range)->end++;
        else
            *WEIR_PUSH(ranges, range) = (range){selection[i], selection[i] + 1};
    }
    size_t start = piece->size;
    weir_buffer_reserve(piece, WEIR_MIN(count * self->row_size / 8 * 9, MAX_GUESSED_SIZE));
    weir_put_varint(piece, count);
    const weir_parquet_node *root = ((const weir_parquet_layout *)layout)->nodes;
    for (const weir_parquet_node *node = root + 1; node < root->end; node = node->end)
        shred_node(self, node, rows->columns[node->position], piece);
    self->row_size = (piece->size - start) / WEIR_MAX(count, 1);
}
