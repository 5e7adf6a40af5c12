/* The `stats` of an `add` action. */
#pragma once

#include "codec/encoder.h"

/* As a table type's `summarize`. */
char *weir_delta_summarize(const weir_encoder_type *encoder, const void *file, int64_t rows);
