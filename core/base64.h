#pragma once

#include "core/buffer.h"

/* Appends RFC 4648's standard alphabet, padded. */
void weir_base64_encode(weir_bytes bytes, weir_buffer *out);
/* Appends the bytes, or nothing if the text is not base64. The padding may be left out. */
bool weir_base64_decode(weir_bytes text, weir_buffer *out);
