/* Valid JSON values to column values, where the kernel has no short cut. Each function appends one
 * value to the node's column: a null for a misfit, which it notes. */
#pragma once

#include "codec/json/parser.h"

/* Sets `least`, `most` and `multiplier` from the field. */
void weir_json_set_plain_range(weir_json_node *node);

/* `value` is its JSON text, and not null. If it is a string, `scratch` holds its contents, unless
 * the column is of type json. */
void weir_json_convert(weir_json_parser *parser, weir_json_node *node, weir_bytes value);

/* Appends valid JSON without its line breaks. */
void weir_json_append_on_one_line(weir_bytes text, weir_buffer *out);
