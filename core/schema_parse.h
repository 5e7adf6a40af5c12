/* Schemas as users write them. */
#pragma once

#include "core/node.h"
#include "core/schema.h"

/* A map is a struct, a one-item list is a list, and text is a type as Spark's DDL spells it. The
 * whole may also be DDL columns: "id bigint, tags array<string>". Errors start with FILE:LINE. */
weir_status weir_schema_parse(const weir_node *node, weir_arena *arena, weir_field **schema,
                              weir_error *err);
