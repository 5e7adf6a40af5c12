#include "codec/parquet/bounds.h"

#include <math.h>
#include <utf8proc.h>

static weir_parquet_bound make_bound(const void *bytes, size_t size, bool is_exact)
{
    weir_parquet_bound bound = {.size = (uint8_t)size, .is_exact = is_exact};
    memcpy(bound.bytes, bytes, size);
    return bound;
}

static weir_parquet_bounds bounded(weir_parquet_bound least, weir_parquet_bound greatest)
{
    return (weir_parquet_bounds){WEIR_PARQUET_BOUNDED, least, greatest};
}

static weir_parquet_bounds of_integers(const weir_parquet_node *leaf, const weir_buffer *values)
{
    int64_t least = INT64_MAX;
    int64_t greatest = INT64_MIN;
    WEIR_FOR_EACH (const int64_t, value, values) {
        least = WEIR_MIN(least, *value);
        greatest = WEIR_MAX(greatest, *value);
    }
    return bounded(make_bound(&least, leaf->plain_width, true),
                   make_bound(&greatest, leaf->plain_width, true));
}

static double read_real(const weir_parquet_node *leaf, const void *bits)
{
    union {
        float narrow;
        double wide;
    } real;
    memcpy(&real, bits, sizeof real);
    return leaf->type == WEIR_PARQUET_FLOAT ? real.narrow : real.wide;
}

static weir_parquet_bound real_bound(const weir_parquet_node *leaf, double value)
{
    return leaf->type == WEIR_PARQUET_FLOAT
               ? make_bound(&(float){(float)value}, sizeof(float), true)
               : make_bound(&value, sizeof value, true);
}

static weir_parquet_bounds of_reals(const weir_parquet_node *leaf, const weir_buffer *values)
{
    double least = INFINITY;
    double greatest = -INFINITY;
    WEIR_FOR_EACH (const int64_t, bits, values) {
        double value = read_real(leaf, bits);
        /* Readers that sort NaN last would skip its rows if bounds merely left it out. */
        if (isnan(value))
            return (weir_parquet_bounds){.state = WEIR_PARQUET_UNBOUNDED};
        least = WEIR_MIN(least, value);
        greatest = WEIR_MAX(greatest, value);
    }
    /* Some readers tell the two zeros apart, so a zero bound takes in both. */
    return bounded(real_bound(leaf, least == 0 ? -0.0 : least),
                   real_bound(leaf, greatest == 0 ? 0.0 : greatest));
}

/* The first 8 bytes, which must be readable, as a number that sorts as the value does. */
static inline uint64_t leading_word(const weir_parquet_node *leaf, weir_bytes value)
{
    uint64_t word;
    memcpy(&word, value.data, sizeof word);
    word = __builtin_bswap64(word);
    if (leaf->type == WEIR_PARQUET_FIXED_BYTES)
        return word ^ UINT64_C(1) << 63;
    size_t missing = sizeof word - WEIR_MIN(value.size, sizeof word);
    return word & UINT64_MAX << 4 * missing << 4 * missing;
}

static int compare_bytes(const weir_parquet_node *leaf, weir_bytes a, weir_bytes b)
{
    uint64_t first = leading_word(leaf, a);
    uint64_t second = leading_word(leaf, b);
    return first == second ? weir_bytes_compare(a, b) : first < second ? -1 : 1;
}

static bool continues_character(const weir_parquet_node *leaf, uint8_t byte)
{
    return leaf->field->type != WEIR_BINARY && (byte & 0xc0) == 0x80;
}

static weir_parquet_bound shorten(const weir_parquet_node *leaf, weir_bytes value)
{
    size_t size = WEIR_MIN(value.size, WEIR_PARQUET_MAX_BOUND);
    while (size < value.size && continues_character(leaf, value.data[size]))
        size--;
    return make_bound(value.data, size, size == value.size);
}

/* Makes it greater than all that starts with it, by raising the last character that can be. */
static bool round_up(const weir_parquet_node *leaf, weir_parquet_bound *bound)
{
    bool is_text = leaf->field->type != WEIR_BINARY;
    while (bound->size) {
        do
            bound->size--;
        while (continues_character(leaf, bound->bytes[bound->size]));
        uint8_t *last = bound->bytes + bound->size;
        utf8proc_int32_t point = *last;
        if (is_text)
            utf8proc_iterate(last, -1, &point);
        if (point == (is_text ? 0x10ffff : 0xff))
            continue;
        point = point == 0xd7ff ? 0xe000 : point + 1; /* past the surrogates */
        *last = (uint8_t)point;
        bound->size += is_text ? (uint8_t)utf8proc_encode_char(point, last) : 1;
        return true;
    }
    return false;
}

static weir_parquet_bounds of_bytes(const weir_parquet_node *leaf, const weir_buffer *values)
{
    weir_bytes least = *WEIR_ITEMS(values, const weir_bytes);
    weir_bytes greatest = least;
    uint64_t low = leading_word(leaf, least);
    uint64_t high = low;
    WEIR_FOR_EACH (const weir_bytes, value, values) {
        uint64_t word = leading_word(leaf, *value);
        if (word <= low && (word < low || weir_bytes_compare(*value, least) < 0)) {
            least = *value;
            low = word;
        }
        if (word >= high && (word > high || weir_bytes_compare(*value, greatest) > 0)) {
            greatest = *value;
            high = word;
        }
    }
    weir_parquet_bounds bounds = bounded(shorten(leaf, least), shorten(leaf, greatest));
    if (!bounds.greatest.is_exact && !round_up(leaf, &bounds.greatest))
        bounds.state = WEIR_PARQUET_UNBOUNDED;
    return bounds;
}

weir_parquet_bounds weir_parquet_bounds_of(const weir_parquet_node *leaf, const weir_buffer *values)
{
    if (values->size == 0)
        return (weir_parquet_bounds){.state = WEIR_PARQUET_NO_VALUES};
    if (!weir_parquet_is_number(leaf))
        return of_bytes(leaf, values);
    return weir_parquet_is_float(leaf) ? of_reals(leaf, values) : of_integers(leaf, values);
}

static weir_int128 read_integer(const weir_parquet_node *leaf, const weir_parquet_bound *bound)
{
    bool is_big_endian = leaf->type == WEIR_PARQUET_FIXED_BYTES;
    weir_int128 value = 0;
    for (size_t i = 0; i < bound->size; i++) {
        uint8_t byte = bound->bytes[is_big_endian ? i : bound->size - 1 - i];
        value = i ? value * 256 + byte : (int8_t)byte;
    }
    return value;
}

int weir_parquet_bound_compare(const weir_parquet_node *leaf, const weir_parquet_bound *a,
                               const weir_parquet_bound *b)
{
    if (!weir_parquet_is_number(leaf))
        return compare_bytes(leaf, weir_parquet_bound_bytes(a), weir_parquet_bound_bytes(b));
    if (weir_parquet_is_float(leaf)) {
        double first = read_real(leaf, a->bytes);
        double second = read_real(leaf, b->bytes);
        return (first > second) - (first < second);
    }
    weir_int128 first = read_integer(leaf, a);
    weir_int128 second = read_integer(leaf, b);
    return (first > second) - (first < second);
}

void weir_parquet_bounds_merge(const weir_parquet_node *leaf, weir_parquet_bounds *into,
                               const weir_parquet_bounds *other)
{
    if (other->state > into->state) {
        *into = *other;
    } else if (other->state == WEIR_PARQUET_BOUNDED && into->state == WEIR_PARQUET_BOUNDED) {
        if (weir_parquet_bound_compare(leaf, &other->least, &into->least) < 0)
            into->least = other->least;
        if (weir_parquet_bound_compare(leaf, &other->greatest, &into->greatest) > 0)
            into->greatest = other->greatest;
    }
}

void weir_parquet_bound_append(const weir_parquet_node *leaf, const weir_parquet_bound *bound,
                               weir_column *column)
{
    if (leaf->type == WEIR_PARQUET_BYTE_ARRAY) {
        weir_column_append_bytes(column, weir_parquet_bound_bytes(bound));
    } else if (leaf->type == WEIR_PARQUET_BOOLEAN) {
        weir_column_append_boolean(column, bound->bytes[0]);
    } else { /* a float's bits pass as an integer's */
        weir_int128 value = read_integer(leaf, bound);
        weir_column_append_fixed(column, &value, column->width);
    }
}
