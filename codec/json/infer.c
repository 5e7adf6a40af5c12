#include "codec/json/infer.h"

#include "codec/decoder.h"
#include "codec/json/number.h"
#include "codec/json/parser.h"
#include "codec/json/shape.h"
#include "core/timestamp.h"

enum {
    MAX_SHAPES = 50000, /* beyond which new keys are passed over */
    MAX_INFERRED_DEPTH = 32,
    MARGIN = 32, /* of zeros around a record, as the decoder has */
};

struct weir_inference {
    weir_field no_columns;
    weir_json_parser *parser;
    weir_shape *root;
    size_t shape_count;
    bool is_cut;
};

static weir_shape *made(weir_inference *self, weir_shape **shape)
{
    if (!*shape) {
        *shape = weir_alloc(1, sizeof **shape);
        self->shape_count++;
    }
    return *shape;
}

static void free_shape(weir_inference *self, weir_shape *shape);

static void free_members(weir_inference *self, weir_shape *shape)
{
    if (!shape->members)
        return;
    for (uint32_t slot = 0; slot < shape->members->count; slot++)
        free_shape(self, weir_shape_member(shape, slot));
    weir_key_table_release(shape->members);
    free(shape->members);
    shape->members = NULL;
}

static void free_shape(weir_inference *self, weir_shape *shape)
{
    if (!shape)
        return;
    free_members(self, shape);
    free_shape(self, shape->elements);
    free_shape(self, shape->values);
    free(shape);
    self->shape_count--;
}

static weir_shape *member_of(weir_inference *self, weir_shape *object, weir_bytes name);
static void make_map(weir_inference *self, weir_shape *object);

static void merge(weir_inference *self, weir_shape *into, const weir_shape *from)
{
    if (!into)
        return;
    into->saw |= from->saw;
    if (from->elements)
        merge(self, made(self, &into->elements), from->elements);
    if (from->values) {
        make_map(self, into);
        merge(self, into->values, from->values);
    }
    for (uint32_t slot = 0; from->members && slot < from->members->count; slot++)
        merge(self, member_of(self, into, weir_key_table_key(from->members, slot)),
              weir_shape_member(from, slot));
}

static void make_map(weir_inference *self, weir_shape *object)
{
    made(self, &object->values);
    for (uint32_t slot = 0; object->members && slot < object->members->count; slot++)
        merge(self, object->values, weir_shape_member(object, slot));
    free_members(self, object);
}

/* NULL for a key that there is no room for. */
static weir_shape *member_of(weir_inference *self, weir_shape *object, weir_bytes name)
{
    if (object->values)
        return object->values;
    if (!object->members) {
        object->members = weir_alloc(1, sizeof *object->members);
        weir_key_table_init(object->members, sizeof(weir_shape *), false);
    }
    uint32_t hash = (uint32_t)weir_hash(name, (uintptr_t)self);
    weir_shape **known = weir_key_table_find(object->members, name, hash);
    if (known)
        return *known;
    if (object != self->root && object->members->count == WEIR_MAX_STRUCT_KEYS) {
        make_map(self, object);
        return object->values;
    }
    if (self->shape_count >= MAX_SHAPES) {
        self->is_cut = true;
        return NULL;
    }
    uint32_t slot = weir_key_table_add(object->members, name, hash);
    return made(self, weir_key_table_value(object->members, slot));
}

static weir_saw classify_string(weir_bytes text)
{
    if (weir_date_parse(text, &(int32_t){0}))
        return WEIR_SAW_DATE;
    return weir_timestamp_parse(text, &(int64_t){0}, NULL) ? WEIR_SAW_TIMESTAMP : WEIR_SAW_STRING;
}

static weir_saw classify_number(weir_bytes text)
{
    weir_number number;
    weir_int128 value = 0;
    if (!weir_number_is_whole_text(text))
        return WEIR_SAW_REAL;
    if (!weir_number_parse(text, &number) ||
        weir_number_scale(&number, 0, WEIR_MAX_DECIMAL_DIGITS, &value) != WEIR_NUMBER_EXACT)
        return WEIR_SAW_OTHER;
    if (value < INT64_MIN || value > INT64_MAX)
        return WEIR_SAW_DECIMAL;
    return value <= -WEIR_EXACT_IN_DOUBLE || value >= WEIR_EXACT_IN_DOUBLE ? WEIR_SAW_BIGINT
                                                                           : WEIR_SAW_INTEGER;
}

static void observe(weir_inference *self, weir_shape *shape, weir_bytes value, size_t depth)
{
    uint8_t first = *value.data;
    if (!shape || first == 'n')
        return;
    if (first == '"') {
        shape->saw |= classify_string(weir_json_unquote(self->parser, value.data));
    } else if (first == 't' || first == 'f') {
        shape->saw |= WEIR_SAW_BOOLEAN;
    } else if (first != '{' && first != '[') {
        shape->saw |= classify_number(value);
    } else if (depth == MAX_INFERRED_DEPTH) {
        shape->saw |= WEIR_SAW_OTHER;
    } else {
        shape->saw |= first == '{' ? WEIR_SAW_OBJECT : WEIR_SAW_ARRAY;
        const weir_json_items *items = weir_json_split(self->parser, value.data, depth);
        WEIR_FOR_EACH (weir_json_entry, entry, &items->entries)
            observe(self,
                    entry->key
                        ? member_of(self, shape, weir_column_bytes(items->names, entry->name_row))
                        : made(self, &shape->elements),
                    weir_json_entry_value(entry), depth + 1);
    }
}

weir_inference *weir_inference_new(void)
{
    weir_inference *self = weir_alloc(1, sizeof *self);
    self->no_columns = (weir_field){.name = "", .type = WEIR_STRUCT};
    self->parser = weir_decoder_json.open(&self->no_columns, 0);
    made(self, &self->root);
    return self;
}

void weir_inference_free(weir_inference *inference)
{
    free_shape(inference, inference->root);
    weir_decoder_json.close(inference->parser);
    free(inference);
}

void weir_inference_add(weir_inference *inference, weir_bytes object)
{
    weir_json_parser *parser = inference->parser;
    size_t size = MARGIN + object.size + MARGIN;
    uint8_t *copy = memset(weir_buffer_reserve(&parser->copy, size), 0, size);
    parser->text = (weir_bytes){memcpy(copy + MARGIN, object.data, object.size), object.size};
    observe(inference, inference->root, parser->text, 0);
}

weir_field *weir_inference_schema(const weir_inference *inference, weir_arena *arena, bool *is_cut)
{
    *is_cut = inference->is_cut;
    return weir_shape_schema(inference->root, arena, is_cut);
}
