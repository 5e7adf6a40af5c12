#include "codec/json/items.h"

#include "codec/json/parser.h"

static const weir_field name_field = {.name = "name", .type = WEIR_STRING};

const weir_json_items *weir_json_split(weir_json_parser *parser, const uint8_t *value, size_t depth)
{
    if (!parser->levels)
        parser->levels = weir_alloc(WEIR_MAX_DEPTH, sizeof *parser->levels);
    weir_json_items *items = &parser->levels[depth];
    if (!items->names)
        items->names = weir_column_new(&name_field);
    parser->kernel->find_json_items(parser, value, &items->entries, depth);
    if (*value == '[')
        return items;

    weir_column_truncate(items->names, 0);
    WEIR_FOR_EACH (weir_json_entry, entry, &items->entries) {
        entry->name_row = items->names->length;
        parser->kernel->copy_json_string(parser, entry->key, &items->names->values);
        weir_column_end_bytes(items->names);
    }
    items->entries.size =
        sizeof(weir_json_entry) *
        weir_json_merge_entries(items->names, WEIR_ITEMS(&items->entries, weir_json_entry),
                                items->names->length, &parser->scratch);
    return items;
}

weir_bytes weir_json_unquote(weir_json_parser *parser, const uint8_t *value)
{
    parser->scratch.size = 0;
    parser->kernel->copy_json_string(parser, value, &parser->scratch);
    return weir_buffer_bytes(&parser->scratch);
}

void weir_json_release_items(weir_json_parser *parser)
{
    for (size_t depth = 0; parser->levels && depth < WEIR_MAX_DEPTH; depth++) {
        weir_buffer_release(&parser->levels[depth].entries);
        if (parser->levels[depth].names)
            weir_column_free(parser->levels[depth].names);
    }
    free(parser->levels);
    parser->levels = NULL;
}
