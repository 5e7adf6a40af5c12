#include "window/functions.h"

#include "core/row_key.h"
#include "core/suggest.h"
#include "core/wire.h"

typedef weir_uint128 loose_uint128 __attribute__((aligned(8)));

static void *state_of(const weir_aggregate *aggregate, uint8_t *partial)
{
    return partial + aggregate->offset;
}

/* For any kind that has an `order`. */
static bool finish_by_order(const weir_aggregate *aggregate, const void *state, weir_column *out)
{
    weir_int128 order;
    if (aggregate->kind->order(aggregate, state, &order))
        weir_column_append_order(out, order);
    else
        weir_column_append_nulls(out, 1);
    return true;
}

/* count */

static void count_update(const weir_aggregate *aggregate, const weir_column *input,
                         const uint32_t *rows, uint8_t *const *partials, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *(int64_t *)state_of(aggregate, partials[i]) += !weir_column_is_null(input, rows[i]);
}

static void count_merge(void *state, const void *more)
{
    *(int64_t *)state += *(const int64_t *)more;
}

static void count_invert(void *state, const void *less)
{
    *(int64_t *)state -= *(const int64_t *)less;
}

static bool count_order(const weir_aggregate *aggregate, const void *state, weir_int128 *order)
{
    (void)aggregate;
    *order = *(const int64_t *)state;
    return true;
}

static const weir_aggregate_kind count_kind = {.size = sizeof(int64_t),
                                               .update = count_update,
                                               .merge = count_merge,
                                               .invert = count_invert,
                                               .finish = finish_by_order,
                                               .order = count_order};

/* sum and avg of integers and decimals, in 192 bits, which no window can overflow */

typedef struct {
    loose_uint128 low;
    int64_t high;
    int64_t count;
} exact_sum;

/* The least number of 39 digits. */
static const weir_int128 sum_limit =
    (weir_int128)UINT64_C(10000000000000000000) * UINT64_C(10000000000000000000);

static exact_sum exact_sum_of(weir_int128 value, int64_t count)
{
    return (exact_sum){(weir_uint128)value, -(value < 0), count};
}

static bool fits_low(const exact_sum *sum)
{
    return sum->high == -((weir_int128)sum->low < 0);
}

static void exact_merge(void *state, const void *more)
{
    exact_sum *sum = state;
    const exact_sum *other = more;
    sum->low += other->low;
    sum->high += other->high + (sum->low < other->low);
    sum->count += other->count;
}

static void exact_invert(void *state, const void *less)
{
    exact_sum *sum = state;
    const exact_sum *other = less;
    sum->high -= other->high + (sum->low < other->low);
    sum->low -= other->low;
    sum->count -= other->count;
}

static void exact_update(const weir_aggregate *aggregate, const weir_column *input,
                         const uint32_t *rows, uint8_t *const *partials, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        exact_sum one =
            exact_sum_of(weir_column_wide(input, rows[i]), !weir_column_is_null(input, rows[i]));
        exact_merge(state_of(aggregate, partials[i]), &one);
    }
}

/* The count, doubled; then a varint if the sum is a uint64, and else, marked by an odd count, all
 * 24 bytes. */
static void exact_write(const void *state, weir_buffer *out)
{
    const exact_sum *sum = state;
    bool is_wide = sum->high || sum->low > UINT64_MAX;
    weir_put_varint(out, 2 * (uint64_t)sum->count + is_wide);
    if (is_wide)
        weir_buffer_append(out, sum, offsetof(exact_sum, count));
    else
        weir_put_varint(out, (uint64_t)sum->low);
}

static void exact_read(void *state, weir_bytes *in)
{
    exact_sum *sum = state;
    uint64_t head = weir_take_varint(in);
    *sum = exact_sum_of(head & 1 ? 0 : weir_take_varint(in), (int64_t)(head / 2));
    if (head & 1)
        weir_take_into(in, sum, offsetof(exact_sum, count));
}

static bool exact_sum_order(const weir_aggregate *aggregate, const void *state, weir_int128 *order)
{
    (void)aggregate;
    const exact_sum *sum = state;
    weir_int128 beyond = sum->high < 0 ? -sum_limit : sum_limit;
    weir_int128 value = fits_low(sum) ? (weir_int128)sum->low : beyond;
    *order = WEIR_MAX(WEIR_MIN(value, sum_limit), -sum_limit);
    return sum->count > 0;
}

static bool exact_sum_finish(const weir_aggregate *aggregate, const void *state, weir_column *out)
{
    weir_int128 value;
    exact_sum_order(aggregate, state, &value);
    weir_int128 magnitude = value < 0 ? -value : value;
    bool fits = out->field->type == WEIR_BIGINT ? magnitude <= INT64_MAX : magnitude < sum_limit;
    return fits && finish_by_order(aggregate, state, out);
}

static bool exact_avg_order(const weir_aggregate *aggregate, const void *state, weir_int128 *order)
{
    const exact_sum *sum = state;
    long double total = fits_low(sum) ? (long double)(weir_int128)sum->low
                                      : (long double)sum->high * 0x1p128L + (long double)sum->low;
    long double divisor = (long double)WEIR_MAX(sum->count, 1);
    for (int digit = 0; digit < aggregate->input->scale; digit++)
        divisor *= 10;
    /* Where both are doubles, one division rounds once. */
    bool are_doubles = (double)total == total && (double)divisor == divisor;
    *order =
        weir_real_order(are_doubles ? (double)total / (double)divisor : (double)(total / divisor));
    return sum->count > 0;
}

static const weir_aggregate_kind exact_sum_kind = {.size = sizeof(exact_sum),
                                                   .update = exact_update,
                                                   .merge = exact_merge,
                                                   .invert = exact_invert,
                                                   .write = exact_write,
                                                   .read = exact_read,
                                                   .finish = exact_sum_finish,
                                                   .order = exact_sum_order};

static const weir_aggregate_kind exact_avg_kind = {.size = sizeof(exact_sum),
                                                   .update = exact_update,
                                                   .merge = exact_merge,
                                                   .invert = exact_invert,
                                                   .write = exact_write,
                                                   .read = exact_read,
                                                   .finish = finish_by_order,
                                                   .order = exact_avg_order};

/* sum and avg of floats, which drift if they are inverted */

typedef struct {
    double total;
    int64_t count;
} real_sum;

static void real_merge(void *state, const void *more)
{
    real_sum *sum = state;
    const real_sum *other = more;
    sum->total += other->total;
    sum->count += other->count;
}

static void real_update(const weir_aggregate *aggregate, const weir_column *input,
                        const uint32_t *rows, uint8_t *const *partials, size_t count)
{
    for (size_t i = 0; i < count; i++)
        real_merge(
            state_of(aggregate, partials[i]),
            &(real_sum){weir_column_real(input, rows[i]), !weir_column_is_null(input, rows[i])});
}

static bool real_sum_order(const weir_aggregate *aggregate, const void *state, weir_int128 *order)
{
    (void)aggregate;
    const real_sum *sum = state;
    *order = weir_real_order(sum->total);
    return sum->count > 0;
}

static bool real_avg_order(const weir_aggregate *aggregate, const void *state, weir_int128 *order)
{
    (void)aggregate;
    const real_sum *sum = state;
    *order = weir_real_order(sum->total / (double)WEIR_MAX(sum->count, 1));
    return sum->count > 0;
}

static const weir_aggregate_kind real_sum_kind = {.size = sizeof(real_sum),
                                                  .update = real_update,
                                                  .merge = real_merge,
                                                  .finish = finish_by_order,
                                                  .order = real_sum_order};

static const weir_aggregate_kind real_avg_kind = {.size = sizeof(real_sum),
                                                  .update = real_update,
                                                  .merge = real_merge,
                                                  .finish = finish_by_order,
                                                  .order = real_avg_order};

/* min and max of fixed-width values. The state is the greatest merit, and no value's is 0. */

static void extreme_merge(void *state, const void *more)
{
    loose_uint128 *best = state;
    *best = WEIR_MAX(*best, *(const loose_uint128 *)more);
}

static void extreme_update(const weir_aggregate *aggregate, const weir_column *input,
                           const uint32_t *rows, uint8_t *const *partials, size_t count)
{
    weir_uint128 mask = weir_merit_mask(aggregate->seeks_least);
    for (size_t i = 0; i < count; i++)
        if (!weir_column_is_null(input, rows[i]))
            extreme_merge(state_of(aggregate, partials[i]),
                          &(weir_uint128){(weir_uint128)weir_column_order(input, rows[i]) ^ mask});
}

static bool extreme_order(const weir_aggregate *aggregate, const void *state, weir_int128 *order)
{
    weir_uint128 best = *(const loose_uint128 *)state;
    *order = (weir_int128)(best ^ weir_merit_mask(aggregate->seeks_least));
    return best != 0;
}

static const weir_aggregate_kind extreme_kind = {.size = sizeof(weir_uint128),
                                                 .update = extreme_update,
                                                 .merge = extreme_merge,
                                                 .finish = finish_by_order,
                                                 .order = extreme_order};

/* min and max of strings and binary. The state owns a copy of the value. */

typedef struct {
    weir_bytes value; /* with no data if there is none */
} best_bytes;

static void keep_bytes(best_bytes *best, weir_bytes value, int sign)
{
    if (!value.data || (best->value.data && sign * weir_bytes_compare(value, best->value) <= 0))
        return;
    void *copy = weir_realloc((void *)best->value.data, value.size, 1);
    best->value = (weir_bytes){memcpy(copy, value.data, value.size), value.size};
}

static void least_bytes_merge(void *state, const void *more)
{
    keep_bytes(state, ((const best_bytes *)more)->value, -1);
}

static void greatest_bytes_merge(void *state, const void *more)
{
    keep_bytes(state, ((const best_bytes *)more)->value, 1);
}

static void bytes_update(const weir_aggregate *aggregate, const weir_column *input,
                         const uint32_t *rows, uint8_t *const *partials, size_t count)
{
    int sign = aggregate->seeks_least ? -1 : 1;
    for (size_t i = 0; i < count; i++)
        if (!weir_column_is_null(input, rows[i]))
            keep_bytes(state_of(aggregate, partials[i]), weir_column_bytes(input, rows[i]), sign);
}

static void bytes_release(void *state)
{
    free((void *)((best_bytes *)state)->value.data);
}

static void bytes_write(const void *state, weir_buffer *out)
{
    const best_bytes *best = state;
    weir_buffer_append_byte(out, best->value.data != NULL);
    if (best->value.data)
        weir_put_bytes(out, best->value);
}

static void bytes_read(void *state, weir_bytes *in)
{
    ((best_bytes *)state)->value = *weir_take(in, 1) ? weir_take_bytes(in) : (weir_bytes){0};
}

static bool bytes_finish(const weir_aggregate *aggregate, const void *state, weir_column *out)
{
    (void)aggregate;
    const best_bytes *best = state;
    if (best->value.data)
        weir_column_append_bytes(out, best->value);
    else
        weir_column_append_nulls(out, 1);
    return true;
}

static const weir_aggregate_kind least_bytes_kind = {.size = sizeof(best_bytes),
                                                     .update = bytes_update,
                                                     .merge = least_bytes_merge,
                                                     .release = bytes_release,
                                                     .write = bytes_write,
                                                     .read = bytes_read,
                                                     .finish = bytes_finish};

static const weir_aggregate_kind greatest_bytes_kind = {.size = sizeof(best_bytes),
                                                        .update = bytes_update,
                                                        .merge = greatest_bytes_merge,
                                                        .release = bytes_release,
                                                        .write = bytes_write,
                                                        .read = bytes_read,
                                                        .finish = bytes_finish};

/* Each of these returns NULL if the function does not take the input's type. */

static const weir_aggregate_kind *resolve_count(const weir_field *input, weir_field *output)
{
    (void)input;
    output->type = WEIR_BIGINT;
    return &count_kind;
}

static bool is_exact(weir_type type)
{
    return weir_type_is_integer(type) || type == WEIR_DECIMAL;
}

static const weir_aggregate_kind *resolve_sum(const weir_field *input, weir_field *output)
{
    if (weir_type_is_float(input->type)) {
        output->type = WEIR_DOUBLE;
        return &real_sum_kind;
    }
    /* Two bigints can overflow a bigint. */
    bool is_wide = input->type == WEIR_BIGINT || input->type == WEIR_DECIMAL;
    output->type = is_wide ? WEIR_DECIMAL : WEIR_BIGINT;
    output->precision = is_wide ? WEIR_MAX_DECIMAL_DIGITS : 0;
    output->scale = input->scale;
    return is_exact(input->type) ? &exact_sum_kind : NULL;
}

static const weir_aggregate_kind *resolve_avg(const weir_field *input, weir_field *output)
{
    output->type = WEIR_DOUBLE;
    if (weir_type_is_float(input->type))
        return &real_avg_kind;
    return is_exact(input->type) ? &exact_avg_kind : NULL;
}

static const weir_aggregate_kind *resolve_max(const weir_field *input, weir_field *output)
{
    output->type = input->type;
    output->precision = input->precision;
    output->scale = input->scale;
    if (weir_type_is_nested(input->type))
        return NULL;
    return weir_type_is_bytes(input->type) ? &greatest_bytes_kind : &extreme_kind;
}

static const weir_aggregate_kind *resolve_min(const weir_field *input, weir_field *output)
{
    const weir_aggregate_kind *kind = resolve_max(input, output);
    return kind == &greatest_bytes_kind ? &least_bytes_kind : kind;
}

static const struct {
    const char *name;
    const weir_aggregate_kind *(*resolve)(const weir_field *input, weir_field *output);
} functions[] = {
    {"count", resolve_count}, {"sum", resolve_sum}, {"avg", resolve_avg},
    {"min", resolve_min},     {"max", resolve_max},
};

weir_status weir_function_resolve(weir_aggregate *aggregate, weir_error *err)
{
    const char *name = aggregate->function;
    size_t index = 0;
    while (index < WEIR_LENGTH(functions) && strcmp(functions[index].name, name) != 0)
        index++;
    if (index == WEIR_LENGTH(functions)) {
        weir_buffer known = {0};
        for (size_t i = 0; i < WEIR_LENGTH(functions); i++)
            *WEIR_PUSH(&known, const char *) = functions[i].name;
        weir_status status = weir_fail_unknown("function", name, &known, err);
        weir_buffer_release(&known);
        return status;
    }
    if (!aggregate->input && functions[index].resolve != resolve_count)
        return weir_fail(err, WEIR_ERR_CONFIG, "%s needs a column; only count takes *", name);
    aggregate->seeks_least = functions[index].resolve == resolve_min;
    aggregate->kind = functions[index].resolve(aggregate->input, aggregate->output);
    if (!aggregate->kind && aggregate->input)
        return weir_fail(err, WEIR_ERR_CONFIG, "%s does not take '%s', which is of type %s", name,
                         aggregate->input->name, weir_type_name(aggregate->input->type));
    return WEIR_OK;
}
