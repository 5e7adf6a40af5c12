/* From shapes to types. Whatever gets no field here ends in `_rescued`. */
#include "codec/json/shape.h"

#include "codec/json/infer.h"

#include <utf8proc.h>

enum {
    MAX_NAME_SIZE = 128,
    SAW_INTEGERS = WEIR_SAW_INTEGER | WEIR_SAW_BIGINT,
};

/* The first that covers all that was seen is the type. With none, it is json. */
static const struct {
    unsigned covers;
    weir_type type;
} candidates[] = {
    {WEIR_SAW_BOOLEAN, WEIR_BOOLEAN},
    {SAW_INTEGERS, WEIR_BIGINT},
    {SAW_INTEGERS | WEIR_SAW_DECIMAL, WEIR_DECIMAL},
    {WEIR_SAW_INTEGER | WEIR_SAW_REAL, WEIR_DOUBLE},
    {WEIR_SAW_DATE, WEIR_DATE},
    {WEIR_SAW_TIMESTAMP, WEIR_TIMESTAMP},
    {WEIR_SAW_DATE | WEIR_SAW_TIMESTAMP | WEIR_SAW_STRING, WEIR_STRING},
    {WEIR_SAW_ARRAY, WEIR_LIST},
    {WEIR_SAW_OBJECT, WEIR_STRUCT},
};

typedef struct {
    weir_arena *arena;
    size_t room; /* for more fields */
    bool is_cut;
} builder;

static weir_type type_of(const weir_shape *shape)
{
    if (shape->saw == WEIR_SAW_OBJECT && shape->values)
        return WEIR_MAP;
    for (size_t i = 0; i < WEIR_LENGTH(candidates); i++)
        if (!(shape->saw & ~candidates[i].covers))
            return candidates[i].type;
    return WEIR_JSON;
}

static bool can_be_name(weir_bytes key)
{
    return key.size && key.size <= MAX_NAME_SIZE && !memchr(key.data, 0, key.size);
}

/* False for what was only ever null or empty. */
static bool shows_type(const weir_shape *shape)
{
    if (!shape || !shape->saw)
        return false;
    if (type_of(shape) == WEIR_LIST)
        return shows_type(shape->elements);
    for (uint32_t slot = 0; shape->members && slot < shape->members->count; slot++)
        if (can_be_name(weir_key_table_key(shape->members, slot)) &&
            shows_type(weir_shape_member(shape, slot)))
            return true;
    return type_of(shape) != WEIR_STRUCT;
}

/* False if the name is taken, in any case. */
static bool claim(weir_key_table *taken, weir_bytes name)
{
    utf8proc_uint8_t *text = NULL;
    utf8proc_ssize_t size =
        utf8proc_map(name.data, (utf8proc_ssize_t)name.size, &text, UTF8PROC_CASEFOLD);
    weir_bytes folded = {weir_allocated(text), (size_t)size};
    uint32_t count = taken->count;
    weir_key_table_add(taken, folded, (uint32_t)weir_hash(folded, 0));
    free(text);
    return taken->count > count;
}

/* The slots of the members that become fields, as a buffer of uint32_t. */
static weir_buffer choose_members(builder *to, const weir_shape *shape, bool is_root)
{
    weir_buffer chosen = {0};
    weir_key_table taken;
    weir_key_table_init(&taken, 0, false);
    if (is_root)
        claim(&taken, weir_text_bytes(WEIR_RESCUED));
    for (uint32_t slot = 0; shape->members && slot < shape->members->count; slot++) {
        weir_bytes key = weir_key_table_key(shape->members, slot);
        if (!can_be_name(key) || !shows_type(weir_shape_member(shape, slot)) || !claim(&taken, key))
            continue;
        to->is_cut |= !to->room;
        if (!to->room)
            break;
        to->room--;
        *WEIR_PUSH(&chosen, uint32_t) = slot;
    }
    weir_key_table_release(&taken);
    return chosen;
}

static weir_field *build(builder *to, const weir_shape *shape);

/* All of its members are counted before any field inside them, so the limit spares the outer. */
static weir_field *build_struct(builder *to, const weir_shape *shape, bool is_root)
{
    weir_field *field = weir_field_new(to->arena, "", WEIR_STRUCT);
    weir_buffer chosen = choose_members(to, shape, is_root);
    WEIR_FOR_EACH (uint32_t, slot, &chosen) {
        weir_bytes key = weir_key_table_key(shape->members, *slot);
        weir_field *child = build(to, weir_shape_member(shape, *slot));
        child->name = weir_arena_text(to->arena, (const char *)key.data, key.size);
        weir_field_add(to->arena, field, child);
    }
    weir_buffer_release(&chosen);
    if (!field->child_count)
        field->type = WEIR_JSON;
    return field;
}

static weir_field *build(builder *to, const weir_shape *shape)
{
    weir_type type = shows_type(shape) ? type_of(shape) : WEIR_JSON;
    if (type == WEIR_STRUCT)
        return build_struct(to, shape, false);
    if (type == WEIR_LIST)
        return weir_field_new_list(to->arena, "", build(to, shape->elements));
    if (type == WEIR_MAP)
        return weir_field_new_map(to->arena, "", weir_field_new(to->arena, "", WEIR_STRING),
                                  build(to, shape->values));
    weir_field *field = weir_field_new(to->arena, "", type);
    field->precision = type == WEIR_DECIMAL ? WEIR_MAX_DECIMAL_DIGITS : 0;
    return field;
}

weir_field *weir_shape_schema(const weir_shape *root, weir_arena *arena, bool *is_cut)
{
    builder to = {.arena = arena, .room = WEIR_MAX_INFERRED_FIELDS};
    weir_field *schema = build_struct(&to, root, true);
    *is_cut |= to.is_cut;
    if (!schema->child_count)
        return NULL;
    weir_field_add(arena, schema, weir_field_new(arena, WEIR_RESCUED, WEIR_JSON));
    return schema;
}
