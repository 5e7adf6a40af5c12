/* The JSON decoder against jansson, on random schemas, records and damage. */
#include "codec/kernel.h"
#include "core/timestamp.h"
#include "tests/unit/support/decoding.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

typedef struct {
    uint64_t seed;
    weir_arena arena;
    weir_buffer text;
    bool spaced;
} generator;

static const char *const names[] = {"a",    "b", "id", "ID",
                                    "text", "é", "",   "a_name_that_is_longer_than_any_vector"};

static uint64_t below(generator *g, uint64_t bound)
{
    return random_below(&g->seed, bound);
}

static weir_field *random_field(generator *g, const char *name, int depth);

static weir_field *random_struct(generator *g, const char *name, int depth)
{
    weir_field *field = weir_field_new(&g->arena, name, WEIR_STRUCT);
    for (size_t i = 0; i < WEIR_LENGTH(names); i++)
        if (below(g, 2))
            weir_field_add(&g->arena, field, random_field(g, names[i], depth + 1));
    return field;
}

static weir_field *random_field(generator *g, const char *name, int depth)
{
    weir_type type = depth < 4 && below(g, 3) == 0 ? WEIR_LIST + below(g, 3) : below(g, WEIR_LIST);
    if (type == WEIR_STRUCT)
        return random_struct(g, name, depth);
    if (type == WEIR_LIST)
        return weir_field_new_list(&g->arena, name, random_field(g, "", depth + 1));
    if (type == WEIR_MAP)
        return weir_field_new_map(&g->arena, name, weir_field_new(&g->arena, "", WEIR_STRING),
                                  random_field(g, "", depth + 1));
    weir_field *field = weir_field_new(&g->arena, name, type);
    field->precision = 7;
    field->scale = 2;
    field->epoch_unit_us = type == WEIR_TIMESTAMP ? WEIR_MILLISECOND : 0;
    return field;
}

static void use_some(generator *g, weir_field *field)
{
    for (size_t i = 0; i < field->child_count; i++) {
        if (below(g, 4) == 0)
            continue;
        weir_field_use_shape(field->children[i]);
        use_some(g, field->children[i]);
    }
}

static void put(generator *g, const char *token)
{
    weir_buffer_append_text(&g->text, token);
    while (g->spaced && below(g, 3) == 0)
        weir_buffer_append_byte(&g->text, (uint8_t)"  \t\r\n"[below(g, 5)]);
}

static void put_string(generator *g)
{
    static const char *const pieces[] = {"a",
                                         "some words ",
                                         "é",
                                         "日本語",
                                         "😀",
                                         "\\\"",
                                         "\\\\",
                                         "\\/",
                                         "\\b\\f\\n\\r\\t",
                                         "\\u0000",
                                         "\\u00E9",
                                         "\\u65e5\\u672c",
                                         "\\ud83d\\ude00",
                                         "{[,:]}",
                                         "\x7f"};
    weir_buffer_append_text(&g->text, "\"");
    for (uint64_t count = below(g, below(g, 4) ? 4 : 30); count > 0; count--)
        weir_buffer_append_text(&g->text, pieces[below(g, WEIR_LENGTH(pieces))]);
    put(g, "\"");
}

static void put_scalar(generator *g, weir_type type)
{
    static const char *const blobs[] = {"\"\"", "\"AP8=\""};
    int64_t number = (int64_t)random_next(&g->seed) >> below(g, 64);
    weir_buffer *out = &g->text;
    if (type == WEIR_BOOLEAN)
        put(g, below(g, 2) ? "true" : "false");
    else if (weir_type_is_integer(type))
        weir_buffer_printf(out, "%" PRId64,
                           number >> (63 - WEIR_MIN(8 * weir_type_width(type) - 1, 63)));
    else if (weir_type_is_float(type))
        weir_buffer_printf(out, "%.*g", (int)below(g, 20),
                           (double)number * pow(10, (double)below(g, 50) - 30));
    else if (type == WEIR_DECIMAL)
        weir_buffer_printf(out, "%.2f", (double)(number % 10100000) / 100);
    else if (type == WEIR_TIMESTAMP)
        weir_buffer_printf(out, "%" PRId64, number % INT64_C(63000000000000));
    else if (type == WEIR_DATE || type == WEIR_TIMESTAMP_NTZ)
        weir_buffer_printf(out, "\"%d-02-%d\"", 1000 + (int)below(g, 9000), 10 + (int)below(g, 19));
    else if (type == WEIR_BINARY)
        put(g, blobs[below(g, 2)]);
    else
        put_string(g);
    put(g, "");
}

static void put_value(generator *g, const weir_field *field, int depth);

static void put_object(generator *g, const weir_field *field, int depth)
{
    put(g, "{");
    /* Mostly in order, so that some guesses at the next key are right. */
    size_t next = 0;
    for (uint64_t count = below(g, depth > 1 ? 4 : 9); count > 0; count--) {
        next = below(g, 3) ? (next + 1) % WEIR_LENGTH(names) : below(g, WEIR_LENGTH(names));
        const char *name = names[next];
        if (*name >= 'a' && *name <= 'z' && below(g, 10) == 0)
            weir_buffer_printf(&g->text, "\"\\u%04x%s", *name, name + 1);
        else
            weir_buffer_printf(&g->text, "\"%s", name);
        put(g, "\"");
        put(g, ":");
        put_value(g,
                  field->type == WEIR_MAP ? field->children[0]->children[1]
                                          : weir_field_child(field, name),
                  depth + 1);
        put(g, count > 1 ? "," : "");
    }
    put(g, "}");
}

static void put_value(generator *g, const weir_field *field, int depth)
{
    if (!field || field->type == WEIR_JSON || below(g, 50) == 0)
        field = random_field(g, "", depth + 1);
    if (below(g, 10) == 0) {
        put(g, "null");
    } else if (field->type == WEIR_LIST) {
        put(g, "[");
        for (uint64_t count = below(g, 4); count > 0; count--) {
            put_value(g, field->children[0], depth + 1);
            put(g, count > 1 ? "," : "");
        }
        put(g, "]");
    } else if (weir_type_is_nested(field->type)) {
        put_object(g, field, depth);
    } else {
        put_scalar(g, field->type);
    }
}

static void damage(generator *g)
{
    static const char bytes[] = "\"\\{}[],: \n01-+.eEutn\x1f\x80\xc3\xed\xf4";
    size_t at = below(g, g->text.size);
    uint8_t *p = g->text.data + at;
    switch (below(g, 5)) {
    case 0:
        g->text.size = at + 1;
        return;
    case 1:
        memmove(p, p + 1, --g->text.size - at);
        return;
    case 2:
        *p ^= (uint8_t)(1 << below(g, 8));
        return;
    case 3:
        memmove(p + 1, p, g->text.size++ - at);
        break;
    default:
        break;
    }
    *p = (uint8_t)bytes[below(g, sizeof bytes)];
}

/* The oracle. jansson's tree does not keep a value's spelling, so some results it cannot give. */
typedef struct {
    bool misfit, unknown;
} verdict;

static json_t *flag(bool *which)
{
    *which = true;
    return json_null();
}

static json_t *expected_number(const weir_field *field, json_t *value, verdict *v)
{
    double real = json_number_value(value);
    if (weir_type_is_float(field->type)) {
        real = field->type == WEIR_FLOAT ? (float)real : real;
        return isinf(real) ? flag(&v->misfit) : json_real(real);
    }
    if (field->type == WEIR_DECIMAL) {
        bool fits = fabs(real) < 1e5 && round(real * 100) / 100 == real;
        return fits ? json_sprintf("%lld", llround(real * 100)) : flag(&v->misfit);
    }
    if (field->type != WEIR_TIMESTAMP && !weir_type_is_integer(field->type))
        return flag(&v->misfit);
    if (json_is_real(value))
        return flag(field->type != WEIR_TIMESTAMP && real != floor(real) ? &v->misfit
                                                                         : &v->unknown);
    json_int_t integer = json_integer_value(value);
    if (field->type == WEIR_TIMESTAMP)
        return real * 1000 < (double)WEIR_MIN_TIMESTAMP || real * 1000 > (double)WEIR_MAX_TIMESTAMP
                   ? flag(&v->misfit)
                   : json_integer(integer * 1000);
    json_int_t sign = integer >> (8 * weir_type_width(field->type) - 1);
    return sign == 0 || sign == -1 ? json_integer(integer) : flag(&v->misfit);
}

static json_t *expected_from_string(const weir_field *field, json_t *value, verdict *v)
{
    const char *text = json_string_value(value);
    if (field->type == WEIR_BINARY && (!json_string_length(value) || strcmp(text, "AP8=") == 0))
        return json_string(*text ? "00ff" : "");
    if (field->type == WEIR_DATE || field->type == WEIR_TIMESTAMP_NTZ) {
        struct tm date = {0};
        const char *end = strptime(text, "%Y-%m-%d", &date);
        bool plain = json_string_length(value) == 10 && end == text + 10 && !strchr(text, ' ');
        if (plain && date.tm_mday <= 28 && date.tm_year > -1900)
            return json_integer(field->type == WEIR_DATE ? timegm(&date) / 86400
                                                         : timegm(&date) * WEIR_SECOND);
    }
    return flag(field->type == WEIR_BINARY || strpbrk(text, "0123456789") ? &v->unknown
                                                                          : &v->misfit);
}

static json_t *expected(const weir_field *field, json_t *value, verdict *v);

static json_t *expected_nested(const weir_field *field, json_t *value, verdict *v)
{
    if (field->type == WEIR_LIST ? !json_is_array(value) : !json_is_object(value))
        return flag(&v->misfit);
    json_t *result = field->type == WEIR_STRUCT ? json_object() : json_array();
    for (size_t i = 0; field->type == WEIR_STRUCT && i < field->child_count; i++) {
        const weir_field *child = field->children[i];
        if (child->used)
            json_object_set_new(result, child->name,
                                expected(child, json_object_get(value, child->name), v));
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(result, expected(field->children[0], json_array_get(value, i), v));
    for (void *at = json_object_iter(value); at && field->type == WEIR_MAP;
         at = json_object_iter_next(value, at)) {
        json_t *entry = json_pack("{sssO}", "key", json_object_iter_key(at), "value",
                                  json_object_iter_value(at));
        json_array_append_new(result, expected(field->children[0], entry, v));
        json_decref(entry);
    }
    return result;
}

static json_t *expected(const weir_field *field, json_t *value, verdict *v)
{
    if (!field->used || !value || json_is_null(value))
        return json_null();
    if (weir_type_is_nested(field->type))
        return expected_nested(field, value, v);
    if (field->type == WEIR_JSON || (field->type == WEIR_BOOLEAN && json_is_boolean(value)))
        return json_incref(value);
    if (field->type == WEIR_STRING)
        return json_is_string(value) ? json_incref(value) : flag(&v->unknown);
    if (json_is_string(value))
        return expected_from_string(field, value, v);
    return json_is_number(value) ? expected_number(field, value, v) : flag(&v->misfit);
}

/* Replaces the text in each json column by the value that it spells. Takes `value`. */
static json_t *parse_json_columns(const weir_field *field, json_t *value)
{
    if (field->type == WEIR_JSON && json_is_array(value)) {
        const char *text = json_string_value(json_array_get(value, 0));
        assert_null(strpbrk(text, "\r\n"));
        json_t *parsed = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        json_decref(value);
        return parsed;
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(
            value, i,
            parse_json_columns(field->children[0], json_incref(json_array_get(value, i))));
    for (size_t i = 0; json_is_object(value) && i < field->child_count; i++) {
        const weir_field *child = field->children[i];
        if (child->used)
            json_object_set_new(
                value, child->name,
                parse_json_columns(child, json_incref(json_object_get(value, child->name))));
    }
    return value;
}

typedef struct {
    size_t rows, misfits, invalid, unknown;
} tally;

/* Valid JSON that jansson refuses. */
static bool is_beyond_jansson(const json_error_t *error)
{
    return json_error_code(error) == json_error_numeric_overflow ||
           json_error_code(error) == json_error_null_byte_in_key ||
           strstr(error->text, "invalid Unicode");
}

static bool agrees(const weir_field *schema, weir_bytes record, json_t *outcome, tally *seen)
{
    json_error_t error;
    json_t *tree = json_loadb((const char *)record.data, record.size, JSON_ALLOW_NUL, &error);
    const char *cause = json_string_value(outcome);
    bool is_misfit = cause && strncmp(cause, "column '", 8) == 0, right = true;
    if (!tree && is_beyond_jansson(&error)) {
        seen->unknown++;
    } else if (!json_is_object(tree) || memchr(record.data, 0, record.size)) {
        /* jansson overlooks a zero byte after a number. */
        seen->invalid++;
        right = cause && !is_misfit;
    } else {
        verdict v = {0};
        json_t *row = expected(schema, tree, &v);
        ++*(v.misfit ? &seen->misfits : v.unknown ? &seen->unknown : &seen->rows);
        right = v.misfit    ? is_misfit
                : v.unknown ? is_misfit || !cause
                            : json_equal(row, parse_json_columns(schema, outcome));
        json_decref(row);
    }
    json_decref(tree);
    return right;
}

static void check_block(generator *g, const weir_field *schema, void *decoder, bool damaged,
                        tally *seen)
{
    record_list list = {.seed = g->seed};
    for (int i = 0; i < 40; i++) {
        g->text.size = 0;
        g->spaced = below(g, 4) == 0;
        put(g, "");
        put_object(g, schema, 0);
        if (damaged && below(g, 4))
            damage(g);
        record_list_add(&list, weir_buffer_bytes(&g->text), WEIR_RECORD_VALUE);
    }
    json_t *outcomes = decode_records(&weir_decoder_json, decoder, schema, &list).outcomes;
    for (size_t i = 0; i < json_array_size(outcomes); i++) {
        weir_bytes record = record_list_get(&list, i);
        json_t *outcome = json_array_get(outcomes, i);
        if (agrees(schema, record, outcome, seen))
            continue;
        g->text.size = 0;
        weir_field_format_type(schema, true, &g->text);
        fail_msg("%.*s\nas %s\ngave %s", (int)record.size, record.data, weir_buffer_text(&g->text),
                 json_dumps(outcome, JSON_ENCODE_ANY));
    }
    json_decref(outcomes);
    record_list_release(&list);
}

static tally check_schemas(bool damaged)
{
    tally seen = {0};
    for (const weir_kernel *const *kernel = weir_kernels(); *kernel; kernel++) {
        for (uint64_t seed = 0; seed < 200; seed++) {
            generator g = {.seed = seed};
            weir_field *schema = random_struct(&g, "", 0);
            weir_field_use_shape(schema);
            if (seed % 2)
                weir_field_use(schema);
            use_some(&g, schema);
            void *decoder = weir_json_open(*kernel, schema, schema->child_count, false);
            for (int block = 0; block < 2; block++)
                check_block(&g, schema, decoder, damaged, &seen);
            weir_decoder_json.close(decoder);
            weir_buffer_release(&g.text);
            weir_arena_release(&g.arena);
        }
    }
    return seen;
}

static void generated_records_agree_with_jansson(void **state)
{
    (void)state;
    tally seen = check_schemas(false);
    assert_int_equal(seen.invalid, 0);
    assert_true(seen.misfits > 500 && seen.rows > 20 * seen.unknown);
}

static void damaged_records_agree_with_jansson(void **state)
{
    (void)state;
    tally seen = check_schemas(true);
    assert_true(seen.invalid > 10 * seen.unknown && seen.rows > 10 * seen.unknown);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generated_records_agree_with_jansson),
        cmocka_unit_test(damaged_records_agree_with_jansson),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
