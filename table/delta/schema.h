/* Schemas as a Delta log spells them. */
#pragma once

#include "core/schema.h"

#include <jansson.h>

/* The `schemaString` of a `metaData` body as a tree, or NULL if it is none. */
json_t *weir_delta_schema_load(const json_t *metadata);
/* Every field is marked as used. Fails, naming the column, for a type that weir lacks. */
weir_status weir_delta_schema_read(const json_t *tree, weir_arena *arena, weir_field **schema,
                                   weir_error *err);

/* A type, and a struct's member of that type. All that can be nullable is. */
json_t *weir_delta_type_new(const weir_field *field);
json_t *weir_delta_member_new(const weir_field *field);

/* Refuses names with a character that Spark refuses. */
weir_status weir_delta_check_names(const weir_field *schema, weir_error *err);
