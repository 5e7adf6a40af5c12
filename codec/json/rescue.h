/* `_rescued`: the values of a record that no column took, each in its place, as one JSON object.
 *
 * The descent only marks where those values start. A record with marks is then gone through again,
 * which also drops any that a later duplicate of a key has replaced. */
#pragma once

#include "codec/json/parser.h"

/* Has the parser fill the root's `_rescued` column, if that is used. */
void weir_json_rescue_init(weir_json_parser *parser);
/* Marks a value of the record being read. */
void weir_json_rescue(weir_json_parser *parser, const uint8_t *value);
/* For a valid record with `has_misfit`, whose object starts at `start`: writes what was marked.
 * False if there is a misfit that rejects the record. */
bool weir_json_settle(weir_json_parser *parser, const uint8_t *start, size_t row);
