/* Environment variables in a pipeline file's values. */
#pragma once

#include "core/buffer.h"

/* Appends `text` with ${NAME}, ${NAME:-default} and $$ replaced. What a variable holds is never
 * expanded again. Errors quote no value. */
weir_status weir_expand_variables(const char *text, weir_buffer *out, weir_error *err);

/* Fails unless the text is valid UTF-8 without NUL, as a node's must be. */
weir_status weir_check_text(weir_bytes text, weir_error *err);
