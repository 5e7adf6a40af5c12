#include "codec/json/convert.h"

#include "codec/json/number.h"
#include "codec/json/rescue.h"
#include "core/base64.h"
#include "core/timestamp.h"

#include <math.h>

/* Epoch seconds from 2001 to 2286 have ten digits. */
#define LEAST_LIKELY_SECONDS INT64_C(1000000000)
#define MOST_LIKELY_SECONDS INT64_C(9999999999)

/* What is converted: the contents of a string, or the text of any other value. */
typedef struct {
    weir_json_parser *parser;
    weir_json_node *node;
    weir_bytes text;
    bool is_string;
    const char *why; /* it does not fit, where type and value do not say */
} conversion;

void weir_json_set_plain_range(weir_json_node *node)
{
    int64_t unit = node->field->epoch_unit_us;
    node->multiplier = unit ? unit : 1;
    if (weir_type_is_integer(node->type)) {
        node->most = INT64_MAX >> (64 - 8 * weir_type_width(node->type));
        node->least = -node->most - 1;
    } else if (unit) {
        /* Earlier times may call for advice. */
        node->least = (MOST_LIKELY_SECONDS + 1) * WEIR_MILLISECOND / unit;
        node->most = WEIR_MAX_TIMESTAMP / unit;
    } else {
        node->least = 1;
        node->most = 0;
    }
}

static bool refuse(conversion *from, const char *why)
{
    from->why = why;
    return false;
}

static bool spells(const conversion *from, const char *word)
{
    return weir_bytes_equal(from->text, weir_text_bytes(word));
}

static bool to_boolean(conversion *from, weir_column *column)
{
    bool value = spells(from, "true");
    if (!value && !spells(from, "false"))
        return false;
    weir_column_append_boolean(column, value);
    return true;
}

static bool to_exact(conversion *from, weir_column *column)
{
    const weir_field *field = column->field;
    bool is_decimal = field->type == WEIR_DECIMAL;
    weir_number number;
    weir_int128 value = 0;
    if (!weir_number_parse(from->text, &number))
        return false;
    weir_number_fit fit = is_decimal
                              ? weir_number_scale(&number, field->scale, field->precision, &value)
                              : weir_number_scale(&number, 0, WEIR_MAX_DECIMAL_DIGITS, &value);
    if (fit == WEIR_NUMBER_ROUNDED)
        return refuse(from, is_decimal ? "too many decimal places" : "not a whole number");
    if (fit == WEIR_NUMBER_TOO_LARGE ||
        (!is_decimal && (value < from->node->least || value > from->node->most)))
        return refuse(from, "out of range");
    weir_column_append_fixed(column, &value, column->width);
    return true;
}

static bool name_real(const conversion *from, double *value)
{
    static const struct {
        const char *name;
        double value;
    } names[] = {
        {"NaN", NAN},
        {"Infinity", INFINITY},
        {"+Infinity", INFINITY},
        {"-Infinity", -INFINITY},
        {"INF", INFINITY},
        {"+INF", INFINITY},
        {"-INF", -INFINITY},
    };
    for (size_t i = 0; i < WEIR_LENGTH(names); i++) {
        *value = names[i].value;
        if (spells(from, names[i].name))
            return true;
    }
    return false;
}

static bool to_real(conversion *from, weir_column *column)
{
    bool single = column->width == sizeof(float);
    weir_number number;
    double value;
    if (weir_number_parse(from->text, &number)) {
        value = weir_number_real(&number, single, from->parser->c_locale);
        if (isinf(value))
            return refuse(from, "out of range");
        if (column->field->is_inferred && fabs(value) >= (double)WEIR_EXACT_IN_DOUBLE &&
            weir_number_is_whole_text(from->text))
            return refuse(from, "it would be rounded");
    } else if (!name_real(from, &value)) {
        return false;
    }
    if (single)
        weir_column_append_fixed(column, &(float){(float)value}, sizeof(float));
    else
        weir_column_append_fixed(column, &value, sizeof value);
    return true;
}

static bool to_date(conversion *from, weir_column *column)
{
    int32_t days;
    if (!weir_date_parse(from->text, &days))
        return refuse(from, "not a date such as 2026-03-01");
    weir_column_append_fixed(column, &days, sizeof days);
    return true;
}

static bool is_likely_seconds(int64_t count)
{
    return count >= LEAST_LIKELY_SECONDS && count <= MOST_LIKELY_SECONDS;
}

static void suspect_unit(conversion *from, int64_t count, int64_t unit)
{
    bool seconds = unit < WEIR_SECOND && is_likely_seconds(count);
    if (seconds || (unit < WEIR_MILLISECOND && is_likely_seconds(count / 1000))) {
        from->parser->suspect = from->node;
        from->parser->likely_unit = seconds ? "timestamp_s" : "timestamp_ms";
    }
}

static bool epoch_to_timestamp(conversion *from, const weir_number *number, weir_column *column)
{
    int64_t unit = column->field->epoch_unit_us;
    if (!unit)
        return refuse(from, "epoch numbers need timestamp_s, timestamp_ms or timestamp_us");
    int scale = unit == WEIR_SECOND ? 6 : unit == WEIR_MILLISECOND ? 3 : 0;
    weir_int128 value = 0;
    if (weir_number_scale(number, scale, WEIR_MAX_DECIMAL_DIGITS, &value) ==
            WEIR_NUMBER_TOO_LARGE ||
        value < WEIR_MIN_TIMESTAMP || value > WEIR_MAX_TIMESTAMP)
        return refuse(from, "outside the years 1 to 9999");
    suspect_unit(from, (int64_t)value / unit, unit);
    weir_column_append_int64(column, (int64_t)value);
    return true;
}

static bool to_timestamp(conversion *from, weir_column *column)
{
    int64_t value;
    bool has_zone;
    if (weir_timestamp_parse(from->text, &value, &has_zone)) {
        if (has_zone && column->field->type == WEIR_TIMESTAMP_NTZ)
            return refuse(from, "it has a time zone");
        weir_column_append_int64(column, value);
        return true;
    }
    weir_number number;
    if (weir_number_parse(from->text, &number))
        return epoch_to_timestamp(from, &number, column);
    return refuse(from,
                  column->field->epoch_unit_us ? NULL : "not a time such as 2026-03-01T12:30:00");
}

/* In valid JSON a line break can only be white space between tokens. */
void weir_json_append_on_one_line(weir_bytes text, weir_buffer *out)
{
    if (!memchr(text.data, '\n', text.size) && !memchr(text.data, '\r', text.size)) {
        weir_buffer_append(out, text.data, text.size);
        return;
    }
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] != '\n' && text.data[i] != '\r')
            weir_buffer_append_byte(out, text.data[i]);
}

static bool to_binary(conversion *from, weir_column *column)
{
    if (!from->is_string || !weir_base64_decode(from->text, &column->values))
        return refuse(from, "not base64");
    weir_column_end_bytes(column);
    return true;
}

/* Whether the value would change between a string and something else, as "007" would to 7. */
static bool changes_kind(const conversion *from)
{
    weir_type type = from->node->type;
    if (from->node->field->epoch_unit_us)
        return false;
    return from->is_string != (type >= WEIR_DATE && type != WEIR_JSON);
}

static bool convert(conversion *from, weir_column *column)
{
    if (column->field->is_inferred && changes_kind(from))
        return false;
    switch (from->node->type) {
    case WEIR_BOOLEAN:
        return to_boolean(from, column);
    case WEIR_TINYINT:
    case WEIR_SMALLINT:
    case WEIR_INT:
    case WEIR_BIGINT:
    case WEIR_DECIMAL:
        return to_exact(from, column);
    case WEIR_FLOAT:
    case WEIR_DOUBLE:
        return to_real(from, column);
    case WEIR_DATE:
        return to_date(from, column);
    case WEIR_TIMESTAMP:
    case WEIR_TIMESTAMP_NTZ:
        return to_timestamp(from, column);
    case WEIR_STRING:
        weir_column_append_bytes(column, from->text);
        return true;
    case WEIR_JSON:
        weir_json_append_on_one_line(from->text, &column->values);
        weir_column_end_bytes(column);
        return true;
    case WEIR_BINARY:
        return to_binary(from, column);
    case WEIR_LIST:
    case WEIR_MAP:
    case WEIR_STRUCT:
        break;
    }
    return false;
}

/* It cannot be null, so its misfit cannot be rescued. */
static bool is_map_key(const weir_field *field)
{
    const weir_field *map = field->parent->parent;
    return map && map->type == WEIR_MAP && field == field->parent->children[0];
}

void weir_json_convert(weir_json_parser *parser, weir_json_node *node, weir_bytes value)
{
    conversion from = {.parser = parser, .node = node, .text = value};
    from.is_string = *value.data == '"' && node->type != WEIR_JSON;
    if (from.is_string) {
        weir_buffer_text(&parser->scratch);
        from.text = weir_buffer_bytes(&parser->scratch);
    }
    if (convert(&from, node->column))
        return;
    /* The null shows a later duplicate of the key that there is something to take back. */
    weir_column_append_own_nulls(node->column, 1);
    if (parser->rescued && !is_map_key(node->field)) {
        weir_json_rescue(parser, value.data);
        return;
    }
    parser->has_misfit = parser->may_reject = true;
    if (!node->misfit.data) {
        node->misfit = value;
        node->why = from.why;
    }
}
