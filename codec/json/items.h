/* A second look, one level at a time, at a record that is known to be valid. */
#pragma once

#include "codec/json/map.h"

struct weir_json_parser;

/* The members of an object, with the last value of each key, or the elements of an array. */
typedef struct weir_json_items {
    weir_buffer entries; /* weir_json_entry; an element has no key */
    weir_column *names;  /* the keys without their escapes, by an entry's `name_row` */
} weir_json_items;

/* `value` starts an object or an array in the parser's text, inside `depth` others. The items stay
 * until the next call with that depth. */
const weir_json_items *weir_json_split(struct weir_json_parser *parser, const uint8_t *value,
                                       size_t depth);
/* A string's contents, until the parser is next used. */
weir_bytes weir_json_unquote(struct weir_json_parser *parser, const uint8_t *value);
void weir_json_release_items(struct weir_json_parser *parser);

static inline weir_bytes weir_json_entry_value(const weir_json_entry *entry)
{
    return (weir_bytes){entry->value, (size_t)(entry->end - entry->value)};
}
