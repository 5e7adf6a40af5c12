/* Aggregates, and the partials in which a key's aggregates travel together. */
#pragma once

#include "core/column.h"
#include "dstream/part.h"

typedef struct weir_aggregate weir_aggregate;

/* A state is `size` bytes, aligned to 8, and all zero when it covers no value. Merging must be
 * associative and commutative. */
typedef struct {
    size_t size;
    /* Adds row `rows[i]` of the input to the state at `partials[i] + aggregate->offset`. */
    void (*update)(const weir_aggregate *aggregate, const weir_column *input, const uint32_t *rows,
                   uint8_t *const *partials, size_t count);
    void (*merge)(void *state, const void *more);
    /* Optional, and only where it undoes a merge exactly. */
    void (*invert)(void *state, const void *less);
    /* Optional: for a state that owns memory. */
    void (*release)(void *state);
    /* Optional: without them a state is stored as its bytes. What `read` fills borrows from `in`,
     * is only merged from, and is not released. */
    void (*write)(const void *state, weir_buffer *out);
    void (*read)(void *state, weir_bytes *in);
    /* Appends the result. False if its type cannot hold it. */
    bool (*finish)(const weir_aggregate *aggregate, const void *state, weir_column *out);
    /* Optional, for a fused `top`: the result as weir_column_order gives it. False for null. */
    bool (*order)(const weir_aggregate *aggregate, const void *state, weir_int128 *order);
} weir_aggregate_kind;

struct weir_aggregate {
    const weir_aggregate_kind *kind;
    const char *function;
    const weir_field *input; /* NULL for count(*), whose state is the partial's row count */
    weir_field *output;
    bool seeks_least;
    size_t offset; /* of its state in a partial */
};

/* Some of a partial's states, which lie side by side from `offset`. */
typedef struct {
    const weir_aggregate **items;
    size_t count;
    size_t offset, size;
} weir_aggregate_group;

/* A partial is an int64 count of rows, the states that can be inverted, then the others. */
typedef struct {
    weir_aggregate *items; /* in the order of the output */
    size_t count;
    weir_aggregate_group invertible, recombined, all;
    size_t partial_size;
} weir_aggregates;

/* Reads a map of column name to `function(column)`, and adds the columns to the output. */
weir_status weir_aggregates_bind(weir_aggregates *aggregates, const weir_node *map,
                                 weir_binding *binding, weir_error *err);
/* Appends `function(column type), ...`. */
void weir_aggregates_describe(const weir_aggregates *aggregates, weir_buffer *out);

/* These take pointers to the group's first state. */
void weir_states_merge(const weir_aggregate_group *group, uint8_t *states, const uint8_t *more);
void weir_states_invert(const weir_aggregate_group *group, uint8_t *states, const uint8_t *less);
/* Releases them and leaves them empty. */
void weir_states_clear(const weir_aggregate_group *group, uint8_t *states);
void weir_states_write(const weir_aggregate_group *group, const uint8_t *states, weir_buffer *out);
void weir_states_read(const weir_aggregate_group *group, uint8_t *states, weir_bytes *in);

/* An order, XORed with this, is a merit: unsigned, greater for a better value, and never 0. */
static inline weir_uint128 weir_merit_mask(bool least_is_best)
{
    weir_uint128 sign = (weir_uint128)1 << 127;
    return least_is_best ? ~sign : sign;
}

static inline int64_t *weir_partial_rows(uint8_t *partial)
{
    return (int64_t *)(void *)partial;
}
