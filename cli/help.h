/* Help and the reference page, from the tables that also drive parsing. */
#pragma once

#include "core/buffer.h"

void weir_help_overview(weir_buffer *out);
/* A command, a type of part, or "job". */
weir_status weir_help_topic(const char *topic, weir_buffer *out, weir_error *err);
/* All topics, as Markdown. */
void weir_help_reference(weir_buffer *out);
