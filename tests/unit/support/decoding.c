#include "tests/unit/support/decoding.h"

#include "core/schema_parse.h"

#include <math.h>
#include <stdio.h>

static void add_noise(record_list *list)
{
    static const char noise[] = "\"\"}}],:\\ 01e\x80\xbf\xff";
    for (uint64_t count = random_below(&list->seed, 4); count > 0; count--)
        weir_buffer_append_byte(&list->bytes,
                                (uint8_t)noise[random_below(&list->seed, sizeof noise)]);
}

void record_list_add(record_list *list, weir_bytes value, weir_record_kind kind)
{
    add_noise(list);
    *WEIR_PUSH(&list->records, weir_record) = (weir_record){
        .start = (uint32_t)list->bytes.size, .size = (uint32_t)value.size, .kind = kind};
    weir_buffer_append(&list->bytes, value.data, value.size);
    add_noise(list);
}

weir_bytes record_list_get(const record_list *list, size_t index)
{
    const weir_record *record = &WEIR_ITEMS(&list->records, const weir_record)[index];
    return (weir_bytes){list->bytes.data + record->start, record->size};
}

void record_list_release(record_list *list)
{
    weir_buffer_release(&list->bytes);
    weir_buffer_release(&list->records);
}

weir_field *schema_from_ddl(weir_arena *arena, const char *ddl)
{
    weir_node node = {.kind = WEIR_NODE_TEXT, .text = ddl, .file = "test"};
    weir_field *schema = NULL;
    weir_error err;
    expect_ok(weir_schema_parse(&node, arena, &schema, &err), &err);
    return schema;
}

static json_t *decimal_value(weir_int128 value)
{
    char text[48] = {0};
    char *start = text + sizeof text - 1;
    for (weir_int128 rest = value; rest || !*start; rest /= 10)
        *--start = (char)('0' + abs((int)(rest % 10)));
    return json_sprintf("%s%s", value < 0 ? "-" : "", start);
}

static json_t *bytes_value(weir_type type, weir_bytes bytes)
{
    weir_buffer hex = {0};
    for (size_t i = 0; type == WEIR_BINARY && i < bytes.size; i++)
        weir_buffer_printf(&hex, "%02x", bytes.data[i]);
    json_t *text = type == WEIR_BINARY ? json_string(weir_buffer_text(&hex))
                                       : json_stringn((const char *)bytes.data, bytes.size);
    weir_buffer_release(&hex);
    assert_non_null(text);
    return type == WEIR_JSON ? json_pack("[o]", text) : text;
}

static json_t *value_at(const weir_column *column, size_t row);

static json_t *nested_value(const weir_column *column, size_t row)
{
    const weir_field *field = column->field;
    if (field->type == WEIR_STRUCT) {
        json_t *object = json_object();
        for (size_t i = 0; i < field->child_count; i++)
            if (column->children[i])
                json_object_set_new(object, field->children[i]->name,
                                    value_at(column->children[i], row));
        return object;
    }
    json_t *items = json_array();
    for (size_t i = weir_column_offset(column, row); i < weir_column_offset(column, row + 1); i++)
        json_array_append_new(items,
                              column->children[0] ? value_at(column->children[0], i) : json_null());
    return items;
}

static json_t *value_at(const weir_column *column, size_t row)
{
    weir_type type = column->field->type;
    if (weir_column_is_null(column, row))
        return json_null();
    if (weir_type_is_nested(type))
        return nested_value(column, row);
    if (weir_type_is_bytes(type))
        return bytes_value(type, weir_column_bytes(column, row));
    if (type == WEIR_BOOLEAN)
        return json_boolean(weir_column_boolean(column, row));
    if (type == WEIR_DECIMAL)
        return decimal_value(weir_column_wide(column, row));
    if (!weir_type_is_float(type))
        return json_integer(weir_column_integer(column, row));
    double real = weir_column_real(column, row);
    return isfinite(real) ? json_real(real) : json_sprintf("%f", real);
}

static void expect_whole(const weir_column *column, size_t length)
{
    assert_int_equal(column->length, length);
    if (column->width)
        assert_int_equal(column->values.size, length * column->width);
    size_t inner = column->offsets.size ? weir_column_offset(column, length) : length;
    if (weir_type_is_bytes(column->field->type))
        assert_int_equal(column->values.size, inner);
    for (size_t i = 0; i < column->field->child_count; i++) {
        const weir_column *child = column->children[i];
        if (!child)
            continue;
        expect_whole(child, inner);
        for (size_t row = 0; column->field->type == WEIR_STRUCT && row < length; row++)
            assert_true(!weir_column_is_null(column, row) || weir_column_is_null(child, row));
    }
}

static void set_outcome(decoding *result, size_t record, json_t *outcome)
{
    assert_true(json_is_null(json_array_get(result->outcomes, record)));
    /* This fails for a cause that was not UTF-8. */
    assert_int_equal(json_array_set_new(result->outcomes, record, outcome), 0);
}

static void note_reject(void *context, size_t record, const char *cause)
{
    set_outcome(context, record, json_string(cause));
}

static void note_advice(void *context, const char *advice)
{
    decoding *result = context;
    result->warnings++;
    snprintf(result->advice, sizeof result->advice, "%s", advice);
}

decoding decode_records(const weir_decoder_type *type, void *decoder, const weir_field *schema,
                        const record_list *list)
{
    size_t count = WEIR_COUNT(&list->records, weir_record);
    decoding result = {.outcomes = json_array()};
    for (size_t i = 0; i < count; i++)
        json_array_append_new(result.outcomes, json_null());
    /* With no more room than is promised, so that a sanitizer sees a read past it. */
    uint8_t *bytes = memset(weir_alloc(list->bytes.size + WEIR_PADDING, 1), '"',
                            list->bytes.size + WEIR_PADDING);
    if (list->bytes.size)
        memcpy(bytes, list->bytes.data, list->bytes.size);
    weir_decoded out = {.rows = weir_column_new(schema),
                        .reject = note_reject,
                        .warn = note_advice,
                        .context = &result};
    type->decode(decoder, bytes, WEIR_ITEMS(&list->records, weir_record), count, &out);

    assert_true(
        weir_bytes_equal((weir_bytes){bytes, list->bytes.size}, weir_buffer_bytes(&list->bytes)));
    expect_whole(out.rows, WEIR_COUNT(&out.origins, uint32_t));
    for (size_t row = 0; row < out.rows->length; row++)
        set_outcome(&result, WEIR_ITEMS(&out.origins, uint32_t)[row], value_at(out.rows, row));
    result.tombstones = out.tombstones;
    result.repaired = out.repaired;
    weir_column_free(out.rows);
    weir_buffer_release(&out.origins);
    free(bytes);
    return result;
}
