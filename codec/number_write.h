/* Numbers as decimal text, the same under any locale. */
#pragma once

#include "core/schema.h"

void weir_write_integer(int64_t value, weir_buffer *out);
/* With exactly `scale` digits after the point. */
void weir_write_decimal(weir_int128 digits, int scale, weir_buffer *out);

/* The fewest digits that read back as the same finite value, and the nearest of those. There is
 * always a point: 2.0, 0.1, 1.0e17. */
void weir_write_double(double value, weir_buffer *out);
void weir_write_float(float value, weir_buffer *out);
