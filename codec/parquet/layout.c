#include "codec/parquet/layout.h"

#include "core/key_table.h"
#include "core/wire.h"

#include <utf8proc.h>

static void append_lower_case(const char *name, weir_buffer *out)
{
    const uint8_t *next = (const uint8_t *)name;
    while (*next) {
        utf8proc_int32_t point;
        utf8proc_ssize_t size = utf8proc_iterate(next, -1, &point);
        *WEIR_PUSH(out, int32_t) = size > 0 ? utf8proc_tolower(point) : -*next;
        next += WEIR_MAX(size, 1);
    }
}

static weir_status fail_at(const weir_field *field, weir_error *err)
{
    weir_buffer path = {0};
    weir_field_format_path(field, &path);
    weir_error_at(err, WEIR_ERR_CONFIG, "column '%s'", weir_buffer_text(&path));
    weir_buffer_release(&path);
    return WEIR_ERR_CONFIG;
}

static weir_status check_names(weir_field *const *siblings, size_t count, weir_error *err)
{
    weir_key_table seen;
    weir_key_table_init(&seen, 0, false);
    weir_buffer lower = {0};
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < count && status == WEIR_OK; i++) {
        lower.size = 0;
        append_lower_case(siblings[i]->name, &lower);
        weir_bytes key = weir_buffer_bytes(&lower);
        uint32_t first = weir_key_table_add(&seen, key, (uint32_t)weir_hash(key, 0));
        if (first == i)
            continue;
        weir_fail(err, WEIR_ERR_CONFIG,
                  "Parquet's readers ignore case, and would take it for '%s'; rename one of them",
                  siblings[first]->name);
        status = fail_at(siblings[i], err);
    }
    weir_buffer_release(&lower);
    weir_key_table_release(&seen);
    return status;
}

/* Also counts the fields, at every depth. */
static weir_status check_fields(weir_field *const *siblings, size_t count, size_t *total,
                                weir_error *err)
{
    WEIR_TRY(check_names(siblings, count, err));
    *total += count;
    for (size_t i = 0; i < count; i++) {
        const weir_field *field = siblings[i];
        if (field->child_count) {
            WEIR_TRY(check_fields(field->children, field->child_count, total, err));
        } else if (field->type == WEIR_STRUCT) {
            weir_fail(err, WEIR_ERR_CONFIG, "Parquet cannot hold a struct with no fields");
            return fail_at(field, err);
        }
    }
    return WEIR_OK;
}

/* The fewest bytes that hold so many digits and a sign. */
static size_t decimal_width(int precision)
{
    weir_uint128 limit = 1;
    for (int i = 0; i < precision; i++)
        limit *= 10;
    size_t width = 1;
    while (limit >> (8 * width - 1))
        width++;
    return width;
}

static weir_parquet_type physical_type(const weir_field *field)
{
    switch (field->type) {
    case WEIR_BOOLEAN:
        return WEIR_PARQUET_BOOLEAN;
    case WEIR_FLOAT:
        return WEIR_PARQUET_FLOAT;
    case WEIR_DOUBLE:
        return WEIR_PARQUET_DOUBLE;
    case WEIR_DECIMAL:
        return field->precision <= 9    ? WEIR_PARQUET_INT32
               : field->precision <= 18 ? WEIR_PARQUET_INT64
                                        : WEIR_PARQUET_FIXED_BYTES;
    default:
        if (weir_type_is_bytes(field->type))
            return WEIR_PARQUET_BYTE_ARRAY;
        return weir_type_width(field->type) == 8 ? WEIR_PARQUET_INT64 : WEIR_PARQUET_INT32;
    }
}

const char *weir_parquet_node_name(const weir_parquet_node *node)
{
    const weir_field *parent = node->parent->field;
    return parent && parent->type == WEIR_MAP ? "key_value" : node->field->name;
}

/* Returns how many names it has. */
static size_t append_path(const weir_parquet_node *node, weir_buffer *out)
{
    if (!node->parent)
        return 0;
    size_t length = append_path(node->parent, out);
    weir_put_bytes(out, weir_text_bytes(weir_parquet_node_name(node)));
    if (node->field->type != WEIR_LIST)
        return length + 1;
    weir_put_bytes(out, weir_text_bytes(WEIR_PARQUET_LIST_GROUP));
    return length + 2;
}

static void describe_leaf(weir_parquet_node *leaf, weir_arena *arena)
{
    static const size_t widths[] = {[WEIR_PARQUET_BOOLEAN] = 1, [WEIR_PARQUET_INT32] = 4,
                                    [WEIR_PARQUET_INT64] = 8,   [WEIR_PARQUET_FLOAT] = 4,
                                    [WEIR_PARQUET_DOUBLE] = 8,  [WEIR_PARQUET_BYTE_ARRAY] = 0};
    const weir_field *field = leaf->field;
    leaf->type = physical_type(field);
    leaf->plain_width = leaf->type == WEIR_PARQUET_FIXED_BYTES ? decimal_width(field->precision)
                                                               : widths[leaf->type];
    leaf->width = weir_type_is_integer(field->type) ? weir_type_width(field->type)
                  : weir_type_is_bytes(field->type) ? sizeof(int32_t)
                                                    : leaf->plain_width;
    weir_buffer path = {0};
    leaf->path_length = append_path(leaf, &path);
    const char *kept = weir_arena_text(arena, (const char *)path.data, path.size);
    leaf->path = (weir_bytes){(const uint8_t *)kept, path.size};
    weir_buffer_release(&path);
}

/* All is optional but a map's entries and their keys. */
static bool is_optional(const weir_field *field)
{
    const weir_field *parent = field->parent;
    bool is_key =
        parent->parent && parent->parent->type == WEIR_MAP && parent->children[0] == field;
    return parent->type != WEIR_MAP && !is_key;
}

static void add_node(weir_parquet_layout *layout, weir_parquet_node *nodes,
                     const weir_parquet_node *parent, const weir_field *field, weir_arena *arena)
{
    weir_parquet_node *node = &nodes[layout->node_count];
    *node = (weir_parquet_node){.field = field,
                                .parent = parent,
                                .number = layout->node_count++,
                                .position = weir_field_index(field),
                                .depth = parent->depth + 1,
                                .is_leaf = !weir_type_is_nested(field->type),
                                .has_items = field->type == WEIR_LIST || field->type == WEIR_MAP,
                                .is_optional = is_optional(field)};
    node->definition = (uint16_t)(parent->definition + parent->has_items + node->is_optional);
    node->repetition = (uint16_t)(parent->repetition + node->has_items);
    node->width = node->has_items ? sizeof(int32_t) : 0;
    layout->max_depth = WEIR_MAX(layout->max_depth, node->depth);
    if (node->is_leaf) {
        describe_leaf(node, arena);
        layout->leaves[layout->leaf_count++] = node;
    }
    for (size_t i = 0; i < field->child_count; i++)
        add_node(layout, nodes, node, field->children[i], arena);
    node->end = nodes + layout->node_count;
}

weir_status weir_parquet_lay_out(const weir_file_shape *shape, weir_arena *arena, const void **made,
                                 const char **extension, weir_error *err)
{
    static const char *const extensions[] = {[WEIR_UNCOMPRESSED] = ".parquet",
                                             [WEIR_SNAPPY] = ".snappy.parquet",
                                             [WEIR_ZSTD] = ".zstd.parquet"};
    if (shape->compression >= WEIR_LENGTH(extensions))
        return weir_fail(err, WEIR_ERR_CONFIG, "Parquet is compressed with none, snappy or zstd");
    if (shape->column_count == 0)
        return weir_fail(err, WEIR_ERR_CONFIG, "a Parquet file needs at least one column");
    size_t total = 1;
    WEIR_TRY(check_fields(shape->columns, shape->column_count, &total, err));

    weir_parquet_node *nodes = weir_arena_alloc(arena, total, sizeof *nodes);
    weir_parquet_layout *layout = weir_arena_alloc(arena, 1, sizeof *layout);
    *layout = (weir_parquet_layout){.nodes = nodes,
                                    .node_count = 1,
                                    .leaves = weir_arena_alloc(arena, total, sizeof(void *)),
                                    .compression = shape->compression};
    nodes->end = nodes + total;
    for (size_t i = 0; i < shape->column_count; i++) {
        weir_field_use(shape->columns[i]);
        add_node(layout, nodes, nodes, shape->columns[i], arena);
    }
    *made = layout;
    *extension = extensions[shape->compression];
    return WEIR_OK;
}
