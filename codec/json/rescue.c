#include "codec/json/rescue.h"

#include "codec/json/convert.h"
#include "codec/json_write.h"

void weir_json_rescue_init(weir_json_parser *parser)
{
    /* It seems to have every row already, so the test for a duplicate key finds it for free. */
    static const weir_column endless = {.length = SIZE_MAX};
    parser->unseen.column = (weir_column *)&endless;
    for (size_t i = 0; i < parser->root.child_count; i++)
        if (parser->root.children[i].field->is_rescue)
            parser->rescued = &parser->root.children[i];
}

void weir_json_rescue(weir_json_parser *parser, const uint8_t *value)
{
    parser->has_misfit = true;
    *WEIR_PUSH(&parser->marks, const uint8_t *) = value;
}

static int compare_marks(const void *a, const void *b)
{
    const uint8_t *left = *(const uint8_t *const *)a, *right = *(const uint8_t *const *)b;
    return (left > right) - (left < right);
}

/* The first mark inside the text, or NULL. */
static const uint8_t *first_mark(const weir_json_parser *parser, weir_bytes text)
{
    const uint8_t *const *marks = WEIR_ITEMS(&parser->marks, const uint8_t *const);
    size_t count = WEIR_COUNT(&parser->marks, const uint8_t *), low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (marks[middle] < text.data)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && marks[low] < text.data + text.size ? marks[low] : NULL;
}

static bool write_items(weir_json_parser *parser, const uint8_t *start, size_t depth,
                        weir_buffer *out);

/* These two return whether they found a marked value. If not, the caller takes their text back. */
static bool write_value(weir_json_parser *parser, weir_bytes value, size_t depth, weir_buffer *out)
{
    if (first_mark(parser, value) != value.data)
        return write_items(parser, value.data, depth, out);
    weir_json_append_on_one_line(value, out);
    return true;
}

/* An array keeps its length, with a null for each element that has nothing to rescue. */
static bool write_items(weir_json_parser *parser, const uint8_t *start, size_t depth,
                        weir_buffer *out)
{
    const weir_json_items *items = weir_json_split(parser, start, depth);
    bool is_object = *start == '{', found = false;
    weir_buffer_append_byte(out, *start);
    WEIR_FOR_EACH (weir_json_entry, entry, &items->entries) {
        size_t size_before = out->size;
        weir_bytes value = weir_json_entry_value(entry);
        bool is_marked = first_mark(parser, value) != NULL;
        if (is_marked && is_object) {
            weir_json_write_string(weir_column_bytes(items->names, entry->name_row), out);
            weir_buffer_append_byte(out, ':');
        }
        if (is_marked && write_value(parser, value, depth + 1, out)) {
            weir_buffer_append_byte(out, ',');
            found = true;
        } else {
            out->size = size_before;
            weir_buffer_append_text(out, is_object ? "" : "null,");
        }
    }
    out->data[out->size - 1] = is_object ? '}' : ']';
    return found;
}

bool weir_json_settle(weir_json_parser *parser, const uint8_t *start, size_t row)
{
    if (parser->may_reject && weir_json_node_first_misfit(&parser->root))
        return false;
    parser->may_reject = false;
    if (!parser->marks.size)
        return true;
    /* A map's values are not always filled in the order of the text. */
    qsort(parser->marks.data, WEIR_COUNT(&parser->marks, const uint8_t *), sizeof(uint8_t *),
          compare_marks);
    weir_column *column = parser->rescued->column;
    if (column->length < row)
        weir_column_append_own_nulls(column, row - column->length);
    if (write_items(parser, start, 0, &column->values))
        weir_column_end_bytes(column);
    else
        weir_column_truncate(column, row);
    parser->marks.size = 0;
    return true;
}
