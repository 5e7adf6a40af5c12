#include "tests/unit/support/check.h"

#include "codec/decoder.h"
#include "core/row_key.h"
#include "tests/unit/support/decoding.h"

#include <math.h>

static void refuse(void *context, size_t record, const char *cause)
{
    (void)context;
    fail_msg("value %zu: %s", record, cause);
}

static weir_column *decode_values(const weir_field *schema, const char *const *values)
{
    record_list list = {0};
    weir_buffer text = {0};
    for (; *values; values++, text.size = 0) {
        weir_buffer_printf(&text, "{\"v\":%s}", *values);
        record_list_add(&list, weir_buffer_bytes(&text), WEIR_RECORD_VALUE);
    }
    weir_decoded decoded = {.rows = weir_column_new(schema), .reject = refuse};
    void *decoder = weir_decoder_json.open(schema, 1);
    weir_decoder_json.decode(decoder, list.bytes.data, WEIR_ITEMS(&list.records, weir_record),
                             WEIR_COUNT(&list.records, weir_record), &decoded);
    weir_decoder_json.close(decoder);
    weir_buffer_release(&decoded.origins);
    weir_buffer_release(&text);
    record_list_release(&list);
    return decoded.rows;
}

static void expect_same(const weir_column *a, const weir_column *b)
{
    assert_int_equal(a->length, b->length);
    assert_true(weir_bytes_equal(weir_buffer_bytes(&a->values), weir_buffer_bytes(&b->values)));
    assert_true(weir_bytes_equal(weir_buffer_bytes(&a->offsets), weir_buffer_bytes(&b->offsets)));
    for (size_t row = 0; row < a->length; row++)
        assert_int_equal(weir_column_is_null(a, row), weir_column_is_null(b, row));
    for (size_t i = 0; i < a->field->child_count; i++)
        expect_same(a->children[i], b->children[i]);
}

/* The keys of these values ascend, whatever follows them, and give the values back. */
static void expect_ascending(const char *ddl, const char *const *values)
{
    weir_arena arena = {0};
    weir_field *schema = schema_from_ddl(&arena, ddl);
    weir_field_use(schema);
    weir_column *rows = decode_values(schema, values);
    const weir_column *column = rows->children[0];
    weir_column *taken = weir_column_new(column->field);
    weir_column *copied = weir_column_new(column->field);
    weir_buffer keys[2] = {{0}, {0}};
    for (size_t row = 0; row < column->length; row++) {
        weir_buffer *key = &keys[row % 2];
        key->size = 0;
        weir_key_append(key, column, row);
        if (row > 0)
            assert_true(weir_bytes_compare(weir_buffer_bytes(&keys[1 - row % 2]),
                                           weir_buffer_bytes(key)) < 0);
        weir_buffer_append_byte(key, 0xff);
        weir_bytes rest = weir_buffer_bytes(key);
        weir_bytes skipped = rest;
        weir_key_take(&rest, column->field, taken);
        weir_key_take(&skipped, column->field, NULL);
        assert_int_equal(rest.size, 1);
        assert_int_equal(skipped.size, 1);

        weir_column_append_from(copied, column, column->length - 1 - row);
        weir_column_truncate(copied, row);
        weir_column_gather(copied, column, &(uint32_t){(uint32_t)row}, 1);
    }
    expect_same(taken, column);
    expect_same(copied, column);
    weir_buffer_release(&keys[0]);
    weir_buffer_release(&keys[1]);
    weir_column_free(copied);
    weir_column_free(taken);
    weir_column_free(rows);
    weir_arena_release(&arena);
}

#define VALUES(...) ((const char *const[]){__VA_ARGS__, "null", NULL})

static void scalars_keep_their_order(void **state)
{
    (void)state;
    expect_ascending("v boolean", VALUES("false", "true"));
    expect_ascending("v tinyint", VALUES("-128", "-1", "0", "127"));
    expect_ascending("v int", VALUES("-2147483648", "-256", "255", "256", "2147483647"));
    expect_ascending("v bigint", VALUES("-9223372036854775808", "0", "9223372036854775807"));
    expect_ascending("v decimal(38,2)", VALUES("-1e35", "-0.01", "0", "1e35"));
    expect_ascending("v float", VALUES("-3e38", "-0.1", "0", "0.1"));
    expect_ascending("v double", VALUES("\"-Infinity\"", "-1", "-5e-324", "0", "1e308", "\"NaN\""));
    expect_ascending("v string", VALUES("\"\"", "\"\\u0000\"", "\"a\"", "\"a\\u0000\"",
                                        "\"aaaaaaaaaaaaaaaaa\"", "\"é\"", "\"\\udbff\\udfff\""));
    expect_ascending("v binary", VALUES("\"\"", "\"AA==\"", "\"AAA=\"", "\"AQ==\"", "\"/w==\""));
}

static void nested_values_keep_their_order(void **state)
{
    (void)state;
    expect_ascending("v array<string>",
                     VALUES("[]", "[\"\"]", "[\"\",\"z\"]", "[\"a\"]", "[null]"));
    expect_ascending("v map<string,int>", VALUES("{}", "{\"a\":1}", "{\"a\":null}", "{\"b\":0}"));
    expect_ascending("v struct<a:int,b:array<boolean>>",
                     VALUES("{\"a\":1,\"b\":[true]}", "{\"a\":1}", "{\"b\":[]}", "{}"));
}

static void equal_reals_are_one_key(void **state)
{
    (void)state;
    assert_int_equal(weir_real_order(-0.0), weir_real_order(0.0));
    assert_int_equal(weir_real_order(-NAN), weir_real_order(NAN));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_keep_their_order),
        cmocka_unit_test(nested_values_keep_their_order),
        cmocka_unit_test(equal_reals_are_one_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
