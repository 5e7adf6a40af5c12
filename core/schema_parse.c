#include "core/schema_parse.h"

#include "core/ddl.h"
#include "core/suggest.h"

static weir_status read_node(const weir_node *node, const char *name, int depth, weir_arena *arena,
                             weir_field **field, weir_error *err);

/* `name` is the innermost field's, or NULL for the whole schema. */
static weir_status blame(const weir_node *node, const char *name, weir_status status,
                         weir_error *err)
{
    if (name)
        weir_error_at(err, status, "%.*s%s", weir_quotable_size(name), name,
                      weir_quotable_rest(name));
    return weir_node_blame(node, weir_error_at(err, status, "schema"), err);
}

static weir_status refuse(const weir_node *node, const char *name, const char *problem,
                          weir_error *err)
{
    weir_fail(err, WEIR_ERR_CONFIG, "%s", problem);
    blame(node, name, WEIR_ERR_CONFIG, err);
    return WEIR_ERR_CONFIG;
}

static int brackets_opened(const char *text)
{
    int open = 0;
    for (; *text; text++)
        open += (*text == '(' || *text == '<') - (*text == ')' || *text == '>');
    return open;
}

/* Inside {...} and [...], YAML cuts `decimal(12,2)` at the comma: the rest arrives as keys with no
 * value, or as further items. Returns the item at `*index` made whole, and steps over its pieces.
 */
static weir_node take_item(const weir_node *parent, size_t *index, weir_arena *arena)
{
    weir_node item = *parent->items[(*index)++];
    if (item.kind != WEIR_NODE_TEXT)
        return item;
    weir_buffer text = {0};
    weir_buffer_append_text(&text, item.text);
    for (int open = brackets_opened(item.text); open > 0 && *index < parent->count; ++*index) {
        const weir_node *next = parent->items[*index];
        const char *piece = parent->kind == WEIR_NODE_MAP ? next->key : next->text;
        if (next->kind != (parent->kind == WEIR_NODE_MAP ? WEIR_NODE_NULL : WEIR_NODE_TEXT))
            break;
        weir_buffer_printf(&text, ",%s", piece);
        open += brackets_opened(piece);
    }
    item.text = weir_arena_text(arena, weir_buffer_text(&text), text.size);
    weir_buffer_release(&text);
    return item;
}

static weir_status read_struct(const weir_node *node, const char *name, int depth,
                               weir_arena *arena, weir_field **field, weir_error *err)
{
    *field = weir_field_new(arena, "", WEIR_STRUCT);
    for (size_t i = 0; i < node->count;) {
        weir_node item = take_item(node, &i, arena);
        weir_field *child = NULL;
        WEIR_TRY(read_node(&item, item.key, depth + 1, arena, &child, err));
        child->name = item.key;
        weir_field_add(arena, *field, child);
    }
    return blame(node, name, weir_ddl_check_struct(*field, err), err);
}

static weir_status read_list(const weir_node *node, const char *name, int depth, weir_arena *arena,
                             weir_field **field, weir_error *err)
{
    size_t taken = 0;
    weir_node item = node->count ? take_item(node, &taken, arena) : *node;
    if (!taken || taken < node->count)
        return refuse(node, name, "a list has one item, the type of its elements: [string]", err);
    weir_field *element = NULL;
    WEIR_TRY(read_node(&item, name, depth + 1, arena, &element, err));
    *field = weir_field_new_list(arena, "", element);
    return WEIR_OK;
}

static weir_status read_node(const weir_node *node, const char *name, int depth, weir_arena *arena,
                             weir_field **field, weir_error *err)
{
    if (node->kind == WEIR_NODE_NULL)
        return refuse(node, name, "the type is missing; write `name: type`", err);
    if (node->kind == WEIR_NODE_TEXT)
        return blame(node, name, weir_ddl_parse_type(node->text, depth, arena, field, err), err);
    WEIR_TRY(blame(node, name, weir_ddl_check_depth(depth, err), err));
    if (node->kind == WEIR_NODE_LIST)
        return read_list(node, name, depth, arena, field, err);
    return read_struct(node, name, depth, arena, field, err);
}

weir_status weir_schema_parse(const weir_node *node, weir_arena *arena, weir_field **schema,
                              weir_error *err)
{
    if (node->kind == WEIR_NODE_TEXT)
        return blame(node, NULL, weir_ddl_parse_columns(node->text, arena, schema, err), err);
    if (node->kind != WEIR_NODE_MAP)
        return refuse(node, NULL, "expected a map of columns, such as {id: bigint, text: string}",
                      err);
    return read_struct(node, NULL, 0, arena, schema, err);
}
