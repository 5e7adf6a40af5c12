#pragma once

#include "dstream/plan.h"

/* Appends a line of JSON with a record's position, its bytes and the cause. `part` is the source
 * that rejected it, or the step or sink that dropped its row. */
void weir_dead_letter_write(const weir_part *part, const weir_block *block, size_t record,
                            uint64_t batch_id, const char *cause, weir_buffer *out);

/* A JSON string of text that may not be UTF-8: a file's name, or a cause that quotes input. */
json_t *weir_dead_letter_text(const char *raw);

/* The same for a row that comes from no one record. */
void weir_dead_letter_write_row(const weir_part *part, weir_bytes row, uint64_t batch_id,
                                const char *cause, weir_buffer *out);
