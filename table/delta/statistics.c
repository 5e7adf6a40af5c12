/* {"numRecords": N, "minValues": {...}, "maxValues": {...}, "nullCount": {...}}, each nested like
 * the schema. It is built as text, because jansson has no number that holds a decimal. */
#include "table/delta/statistics.h"

#include "codec/json_write.h"
#include "codec/number_write.h"
#include "core/timestamp.h"

#include <inttypes.h>
#include <math.h>

enum {
    MAX_LEAVES = 32 /* as many as readers expect by default */
};

/* An object that gets its leaves in the schema's order. */
typedef struct {
    weir_buffer text;
    const weir_field *open; /* the struct whose object is open; NULL at the top */
} nested_object;

typedef struct {
    nested_object least, greatest, nulls;
} summary;

static const weir_field *struct_around(const weir_field *field)
{
    return field->parent && field->parent->parent ? field->parent : NULL;
}

static bool encloses(const weir_field *outer, const weir_field *field)
{
    while (field && field != outer)
        field = struct_around(field);
    return field == outer;
}

static void close_until(nested_object *object, const weir_field *field)
{
    for (; !encloses(object->open, field); object->open = struct_around(object->open))
        weir_buffer_append_byte(&object->text, '}');
}

static void put_name(nested_object *object, const weir_field *field)
{
    weir_buffer *text = &object->text;
    const weir_field *parent = struct_around(field);
    close_until(object, parent);
    if (object->open != parent) {
        put_name(object, parent);
        weir_buffer_append_byte(text, '{');
        object->open = parent;
    } else if (text->size) {
        weir_buffer_append_byte(text, ',');
    }
    weir_json_write_string(weir_text_bytes(field->name), text);
    weir_buffer_append_byte(text, ':');
}

/* Readers take times in milliseconds. Not all allow for a greatest one that was cut, so it is
 * rounded up. */
static int64_t round_time(const weir_column *bounds, size_t row)
{
    int64_t time = weir_column_integer(bounds, row) + (row ? WEIR_MILLISECOND - 1 : 0);
    return weir_floor_div(time, WEIR_MILLISECOND) * WEIR_MILLISECOND;
}

static bool has_bounds(const weir_leaf_summary *leaf)
{
    weir_type type = leaf->field->type;
    if (!leaf->bounds || type == WEIR_BINARY)
        return false;
    if (weir_type_is_float(type))
        return isfinite(weir_column_real(leaf->bounds, 0)) &&
               isfinite(weir_column_real(leaf->bounds, 1));
    if (type == WEIR_TIMESTAMP || type == WEIR_TIMESTAMP_NTZ)
        return round_time(leaf->bounds, 1) <= WEIR_MAX_TIMESTAMP;
    return true;
}

static void put_time(const weir_leaf_summary *leaf, size_t row, weir_buffer *out)
{
    weir_buffer_append_byte(out, '"');
    if (leaf->field->type == WEIR_DATE)
        weir_date_format((int32_t)weir_column_integer(leaf->bounds, row), out);
    else
        weir_timestamp_format(round_time(leaf->bounds, row), out);
    out->size -= leaf->field->type == WEIR_TIMESTAMP_NTZ; /* the Z */
    weir_buffer_append_byte(out, '"');
}

static void put_bound(nested_object *object, const weir_leaf_summary *leaf, size_t row)
{
    weir_buffer *out = &object->text;
    weir_type type = leaf->field->type;
    put_name(object, leaf->field);
    if (weir_type_is_integer(type))
        weir_write_integer(weir_column_integer(leaf->bounds, row), out);
    else if (weir_type_is_float(type)) /* with a double's digits, in case the type is widened */
        weir_write_double(weir_column_real(leaf->bounds, row), out);
    else if (type == WEIR_DECIMAL)
        weir_write_decimal(weir_column_wide(leaf->bounds, row), leaf->field->scale, out);
    else if (type == WEIR_BOOLEAN)
        weir_buffer_append_text(out, weir_column_boolean(leaf->bounds, row) ? "true" : "false");
    else if (weir_type_is_bytes(type))
        weir_json_write_string(weir_column_bytes(leaf->bounds, row), out);
    else
        put_time(leaf, row, out);
}

static void add_leaf(void *untyped, const weir_leaf_summary *leaf)
{
    summary *self = untyped;
    put_name(&self->nulls, leaf->field);
    weir_write_integer(leaf->null_count, &self->nulls.text);
    if (has_bounds(leaf)) {
        put_bound(&self->least, leaf, 0);
        put_bound(&self->greatest, leaf, 1);
    }
}

static void finish(nested_object *object, const char *name, weir_buffer *out)
{
    close_until(object, NULL);
    weir_buffer_printf(out, ",\"%s\":{%s}", name, weir_buffer_text(&object->text));
    weir_buffer_release(&object->text);
}

char *weir_delta_summarize(const weir_encoder_type *encoder, const void *file, int64_t rows)
{
    summary self = {0};
    encoder->file_summarize(file, MAX_LEAVES, add_leaf, &self);
    weir_buffer text = {0};
    weir_buffer_printf(&text, "{\"numRecords\":%" PRId64, rows);
    finish(&self.least, "minValues", &text);
    finish(&self.greatest, "maxValues", &text);
    finish(&self.nulls, "nullCount", &text);
    char *statistics = weir_format("%s}", weir_buffer_text(&text));
    weir_buffer_release(&text);
    return statistics;
}
