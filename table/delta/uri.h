/* The log names a file by a URI, so a key's own escapes are escaped once more. */
#pragma once

#include "core/buffer.h"

/* Both append. */
void weir_uri_escape(const char *key, weir_buffer *out);
void weir_uri_unescape(const char *path, weir_buffer *out);

bool weir_uri_is_absolute(const char *path);
