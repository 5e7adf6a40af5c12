#include "clients/duckdb/convert.h"

#include "core/json.h"
#include "core/timestamp.h"

#include <strings.h>

struct weir_vector_source {
    duckdb_type_id type;
    size_t width;                  /* of a number, a date or a timestamp; else 0 */
    int scale;                     /* of a decimal */
    size_t index;                  /* among its struct's vectors */
    bool has_children;             /* its nesting is the field's */
    size_t child_count;            /* the field's */
    weir_vector_source **children; /* NULL for one that is missing or not used */
    const uint8_t *data;
    const uint64_t *validity;
};

static size_t width_of(duckdb_type_id type)
{
    switch (type) {
    case DUCKDB_TINYINT:
        return 1;
    case DUCKDB_SMALLINT:
        return 2;
    case DUCKDB_INTEGER:
    case DUCKDB_DATE:
        return 4;
    case DUCKDB_BIGINT:
    case DUCKDB_TIMESTAMP:
    case DUCKDB_TIMESTAMP_NS:
    case DUCKDB_TIMESTAMP_TZ:
        return 8;
    case DUCKDB_HUGEINT:
        return 16;
    default:
        return 0;
    }
}

static weir_status fail_field(const weir_field *field, const char *what, const char *name,
                              weir_error *err)
{
    weir_buffer path = {0};
    if (field->parent)
        weir_field_format_path(field, &path);
    const char *dot = path.size && *name ? "." : "";
    weir_fail(err, WEIR_ERR_DATA, "the column %s%s%s %s", weir_buffer_text(&path), dot, name, what);
    weir_buffer_release(&path);
    return WEIR_ERR_DATA;
}

/* Starts at `likely`, since a file's fields tend to be in the schema's order. */
static size_t find_child(const weir_field *field, const char *name, size_t likely)
{
    for (size_t i = 0; i < field->child_count; i++) {
        size_t index = (likely + i) % field->child_count;
        if (strcasecmp(field->children[index]->name, name) == 0)
            return index;
    }
    return SIZE_MAX;
}

static weir_status match_struct(const weir_duckdb_api *api, duckdb_vector *vector,
                                duckdb_type *type, const weir_field *field, weir_arena *arena,
                                weir_vector_source *source, weir_error *err)
{
    size_t count = api->struct_type_child_count(type);
    weir_status status = WEIR_OK;
    for (size_t i = 0, found = SIZE_MAX; status == WEIR_OK && i < count; i++) {
        char *name = api->struct_type_child_name(type, i);
        found = find_child(field, name, found + 1);
        if (found == SIZE_MAX || source->children[found]) {
            status = fail_field(field, "is in the file but not in the schema", name, err);
        } else if (field->children[found]->used) {
            status = weir_vector_source_match(api, api->struct_vector_get_child(vector, i),
                                              field->children[found], arena,
                                              &source->children[found], err);
            source->children[found]->index = i;
        }
        api->free(name);
    }
    return status;
}

weir_status weir_vector_source_match(const weir_duckdb_api *api, duckdb_vector *vector,
                                     const weir_field *field, weir_arena *arena,
                                     weir_vector_source **matched, weir_error *err)
{
    weir_vector_source *source = *matched = weir_arena_alloc(arena, 1, sizeof *source);
    duckdb_type *type = api->vector_get_column_type(vector);
    source->type = api->get_type_id(type);
    bool is_decimal = source->type == DUCKDB_DECIMAL;
    source->width = width_of(is_decimal ? api->decimal_internal_type(type) : source->type);
    source->scale = is_decimal ? api->decimal_scale(type) : 0;
    source->has_children = (field->type == WEIR_STRUCT && source->type == DUCKDB_STRUCT) ||
                           (field->type == WEIR_LIST && source->type == DUCKDB_LIST) ||
                           (field->type == WEIR_MAP && source->type == DUCKDB_MAP);
    source->child_count = field->child_count;
    source->children = weir_arena_alloc(arena, field->child_count, sizeof(weir_vector_source *));
    weir_status status = WEIR_OK;
    if (source->has_children && field->type == WEIR_STRUCT)
        status = match_struct(api, vector, type, field, arena, source, err);
    else if (source->has_children && field->children[0]->used)
        status = weir_vector_source_match(api, api->list_vector_get_child(vector),
                                          field->children[0], arena, &source->children[0], err);
    api->destroy_logical_type(&type);
    return status;
}

void weir_vector_source_point(weir_vector_source *source, const weir_duckdb_api *api,
                              duckdb_vector *vector)
{
    source->data = api->vector_get_data(vector);
    source->validity = api->vector_get_validity(vector);
    for (size_t i = 0; i < source->child_count; i++) {
        weir_vector_source *child = source->children[i];
        if (child)
            weir_vector_source_point(child, api,
                                     source->type == DUCKDB_STRUCT
                                         ? api->struct_vector_get_child(vector, child->index)
                                         : api->list_vector_get_child(vector));
    }
}

static weir_int128 integer_at(const weir_vector_source *source, size_t row)
{
    const void *at = source->data + row * source->width;
    weir_int128 wide;
    switch (source->width) {
    case 1:
        return *(const int8_t *)at;
    case 2:
        return *(const int16_t *)at;
    case 4:
        return *(const int32_t *)at;
    case 8:
        return *(const int64_t *)at;
    default:
        memcpy(&wide, at, sizeof wide); /* it is aligned only to 8 */
        return wide;
    }
}

static bool is_integer(const weir_vector_source *source)
{
    return source->type >= DUCKDB_TINYINT && source->type <= DUCKDB_BIGINT;
}

static weir_int128 power_of_ten(int exponent)
{
    weir_int128 power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

/* A value is divided, without remainder, then multiplied; it must lie in the range between. */
typedef struct {
    weir_int128 divisor, least, greatest, factor;
} scaling;

static bool find_scaling(const weir_vector_source *source, const weir_field *field, scaling *found)
{
    if (weir_type_is_integer(field->type)) {
        weir_int128 limit = (weir_int128)1 << (8 * weir_type_width(field->type) - 1);
        *found = (scaling){1, -limit, limit - 1, 1};
        return is_integer(source);
    }
    if (field->type == WEIR_DECIMAL) {
        int added = WEIR_MAX(field->scale - source->scale, 0);
        weir_int128 greatest = power_of_ten(field->precision - added) - 1;
        *found = (scaling){power_of_ten(source->scale - field->scale), -greatest, greatest,
                           power_of_ten(added)};
        return is_integer(source) || source->type == DUCKDB_DECIMAL;
    }
    if (source->type == DUCKDB_DATE) {
        *found = (scaling){1, WEIR_MIN_TIMESTAMP / WEIR_DAY, WEIR_MAX_TIMESTAMP / WEIR_DAY,
                           field->type == WEIR_DATE ? 1 : WEIR_DAY};
        return field->type != WEIR_TIMESTAMP;
    }
    /* Spark's INT96 is an instant, but DuckDB gives it no zone. */
    bool is_nano = source->type == DUCKDB_TIMESTAMP_NS;
    *found = (scaling){is_nano ? 1000 : 1, WEIR_MIN_TIMESTAMP, WEIR_MAX_TIMESTAMP, 1};
    return field->type != WEIR_DATE &&
           (is_nano || source->type == DUCKDB_TIMESTAMP || source->type == DUCKDB_TIMESTAMP_TZ);
}

/* These copy rows that are not null, and say whether every value fitted. */

static bool copy_scaled(const weir_vector_source *source, size_t row, size_t end, weir_column *to)
{
    scaling by;
    if (!find_scaling(source, to->field, &by))
        return false;
    for (; row < end; row++) {
        weir_int128 value = integer_at(source, row);
        if (by.divisor != 1) {
            if (value % by.divisor)
                return false;
            value /= by.divisor;
        }
        if (value < by.least || value > by.greatest)
            return false;
        value *= by.factor;
        weir_column_append_fixed(to, &value, to->width);
    }
    return true;
}

static bool copy_reals(const weir_vector_source *source, size_t row, size_t end, weir_column *to)
{
    bool is_double = to->field->type == WEIR_DOUBLE;
    if (source->type == (is_double ? DUCKDB_DOUBLE : DUCKDB_FLOAT)) {
        weir_buffer_append(&to->values, source->data + row * to->width, (end - row) * to->width);
        to->length += end - row;
        return true;
    }
    bool is_float = source->type == DUCKDB_FLOAT;
    if (!is_float && !(is_integer(source) && source->width < to->width))
        return false;
    for (; row < end; row++) {
        double wide = is_float ? ((const float *)(const void *)source->data)[row]
                               : (double)integer_at(source, row);
        float narrow = is_double ? 0 : (float)wide;
        weir_column_append_fixed(to, is_double ? (void *)&wide : &narrow, to->width);
    }
    return true;
}

static bool is_json_line(weir_bytes text)
{
    json_t *value = json_loadb((const char *)text.data, text.size,
                               JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    bool is_valid = value != NULL;
    json_decref(value);
    return is_valid && !memchr(text.data, '\n', text.size) && !memchr(text.data, '\r', text.size);
}

static bool copy_bytes(const weir_vector_source *source, size_t row, size_t end, weir_column *to)
{
    weir_type type = to->field->type;
    if (source->type != DUCKDB_VARCHAR && (source->type != DUCKDB_BLOB || type != WEIR_BINARY))
        return false;
    for (; row < end; row++) {
        weir_bytes value = weir_duckdb_bytes((const duckdb_string *)source->data + row);
        if (to->values.size + value.size > INT32_MAX || (type == WEIR_JSON && !is_json_line(value)))
            return false;
        weir_column_append_bytes(to, value);
    }
    return true;
}

static bool copy_leaves(const weir_vector_source *source, size_t row, size_t end, weir_column *to)
{
    weir_type type = to->field->type;
    if (weir_type_is_bytes(type))
        return copy_bytes(source, row, end, to);
    if (weir_type_is_float(type))
        return copy_reals(source, row, end, to);
    if (to->width)
        return copy_scaled(source, row, end, to);
    if (type != WEIR_BOOLEAN || source->type != DUCKDB_BOOLEAN)
        return false;
    for (; row < end; row++)
        weir_column_append_boolean(to, source->data[row]);
    return true;
}

static weir_status copy_values(const weir_vector_source *source, size_t row, size_t end,
                               weir_column *to, weir_error *err)
{
    if (!source->has_children)
        return copy_leaves(source, row, end, to)
                   ? WEIR_OK
                   : fail_field(to->field, "has a value that its type cannot hold", "", err);
    if (source->type == DUCKDB_STRUCT) {
        for (size_t i = 0; i < source->child_count; i++)
            if (to->children[i])
                WEIR_TRY(
                    weir_vector_source_copy(source->children[i], row, end, to->children[i], err));
        to->length += end - row;
        return WEIR_OK;
    }
    for (; row < end; row++) {
        duckdb_list_entry items = ((const duckdb_list_entry *)(const void *)source->data)[row];
        if (to->children[0])
            WEIR_TRY(weir_vector_source_copy(source->children[0], items.start,
                                             items.start + items.count, to->children[0], err));
        weir_column_end_list(to, items.count);
    }
    return WEIR_OK;
}

static bool is_null(const weir_vector_source *source, size_t row)
{
    return source->validity && !(source->validity[row / 64] >> (row % 64) & 1);
}

/* A type is checked only against values, so a column of nulls may have any. */
weir_status weir_vector_source_copy(const weir_vector_source *source, size_t start, size_t end,
                                    weir_column *column, weir_error *err)
{
    if (!source) {
        weir_column_append_nulls(column, end - start);
        return WEIR_OK;
    }
    for (size_t run_end; start < end; start = run_end) {
        bool are_null = is_null(source, start);
        run_end = source->validity ? start + 1 : end;
        while (run_end < end && is_null(source, run_end) == are_null)
            run_end++;
        if (are_null)
            weir_column_append_nulls(column, run_end - start);
        else
            WEIR_TRY(copy_values(source, start, run_end, column, err));
    }
    return WEIR_OK;
}
