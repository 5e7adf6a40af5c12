/* Values as bytes that compare as the values do, so that several columns make one key. Nulls come
 * last, and NaN after every number. */
#pragma once

#include "core/column.h"

void weir_key_append(weir_buffer *key, const weir_column *column, size_t row);
/* Takes a value off the front of a key, and appends it to the column unless that is NULL. */
void weir_key_take(weir_bytes *key, const weir_field *field, weir_column *column);

/* A double as an integer of the same order, and back. -0.0 becomes 0.0. */
int64_t weir_real_order(double value);
double weir_real_from_order(int64_t order);

/* A value of fixed width or a boolean as an integer of the same order, and back. */
weir_int128 weir_column_order(const weir_column *column, size_t row);
void weir_column_append_order(weir_column *column, weir_int128 order);
