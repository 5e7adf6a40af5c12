#pragma once

#include "core/buffer.h"

/* Appends RFC 4648's standard alphabet, padded. */
void weir_base64_encode(weir_bytes bytes, weir_buffer *out);
