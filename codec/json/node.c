#include "codec/json/node.h"

#include "codec/json/convert.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const weir_json_node *)a)->field->name,
                  ((const weir_json_node *)b)->field->name);
}

size_t weir_json_node_init(weir_json_node *node, const weir_field *field, size_t child_count)
{
    *node = (weir_json_node){.type = field->type, .field = field};
    weir_json_set_plain_range(node);
    node->children = weir_alloc(child_count, sizeof *node);
    size_t total = 1;
    for (size_t i = 0; i < child_count; i++) {
        const weir_field *child = field->children[i];
        if (!child->used)
            continue;
        total += weir_json_node_init(&node->children[node->child_count], child, child->child_count);
        node->children[node->child_count++].index = i;
    }
    qsort(node->children, node->child_count, sizeof *node, compare_names);
    return total;
}

void weir_json_node_release(weir_json_node *node)
{
    for (size_t i = 0; i < node->child_count; i++)
        weir_json_node_release(&node->children[i]);
    free(node->children);
    weir_buffer_release(&node->entries);
}

void weir_json_node_bind(weir_json_node *node, weir_column *column)
{
    node->column = column;
    for (size_t i = 0; i < node->child_count; i++)
        weir_json_node_bind(&node->children[i], column->children[node->children[i].index]);
}

void weir_json_node_forget_keys(weir_json_node *node, weir_json_key *none)
{
    node->scope = (weir_json_key){.first = none, .member = node->type == WEIR_STRUCT ? node : NULL};
    for (size_t i = 0; i < node->child_count; i++)
        weir_json_node_forget_keys(&node->children[i], none);
}

static int compare_to_name(const void *name, const void *node)
{
    return weir_bytes_compare(*(const weir_bytes *)name,
                              weir_text_bytes(((const weir_json_node *)node)->field->name));
}

weir_json_node *weir_json_node_member(const weir_json_node *node, weir_bytes name)
{
    return bsearch(&name, node->children, node->child_count, sizeof *node, compare_to_name);
}

static void forget_misfits(weir_json_node *node, const uint8_t *since)
{
    if (node->misfit.data && node->misfit.data >= since)
        node->misfit.data = NULL;
    for (size_t i = 0; i < node->child_count; i++)
        forget_misfits(&node->children[i], since);
}

void weir_json_node_undo(weir_json_node *node, size_t row, const uint8_t *since)
{
    weir_column_truncate(node->column, row);
    forget_misfits(node, since);
}

const weir_json_node *weir_json_node_first_misfit(const weir_json_node *node)
{
    const weir_json_node *first = node->misfit.data ? node : NULL;
    for (size_t i = 0; i < node->child_count; i++) {
        const weir_json_node *inner = weir_json_node_first_misfit(&node->children[i]);
        if (inner && (!first || inner->misfit.data < first->misfit.data))
            first = inner;
    }
    return first;
}

void weir_json_node_finish(weir_json_node *node, size_t length)
{
    weir_column *column = node->column;
    if (column->length < length)
        weir_column_append_own_nulls(column, length - column->length);
    bool has_items = node->type == WEIR_LIST || node->type == WEIR_MAP;
    size_t inner = has_items ? weir_column_offset(column, length) : length;
    for (size_t i = 0; i < node->child_count; i++)
        weir_json_node_finish(&node->children[i], inner);
    weir_buffer_release(&node->entries);
}
