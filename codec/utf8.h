/* UTF-8 as RFC 3629 has it: no overlong forms, no surrogates, nothing past U+10FFFF. */
#pragma once

#include "core/buffer.h"

/* Reads no byte outside `text`. */
bool weir_utf8_is_valid(weir_bytes text);
/* The size of the longest valid prefix. Slow: it is for messages. */
size_t weir_utf8_valid_size(weir_bytes text);
/* Appends where `text`, from byte `from` on, stops being valid. Bytes are numbered from 1. */
void weir_utf8_explain(weir_bytes text, size_t from, weir_buffer *out);
