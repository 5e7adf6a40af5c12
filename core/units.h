/* Durations and sizes as people write them. */
#pragma once

#include "core/buffer.h"

/* These return NULL, or else what is wrong with the text, without quoting it. A duration is at
 * most 10,000 years, so a few can be added to any timestamp. */
const char *weir_parse_duration(const char *text, int64_t *microseconds);
const char *weir_parse_size(const char *text, int64_t *bytes);

/* Appends a duration or a size as a user would write it: 300s, 200ms, 1GiB. */
void weir_format_duration(int64_t microseconds, weir_buffer *out);
void weir_format_size(int64_t bytes, weir_buffer *out);
