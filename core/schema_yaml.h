#pragma once

#include "core/schema.h"

/* Appends the text of a schema file, whatever the names hold. */
void weir_schema_format_yaml(const weir_field *schema, weir_buffer *out);
