/* Many calls that mostly wait, for a disk or a server, made side by side. */
#pragma once

#include "core/error.h"

#include <stddef.h>

enum {
    WEIR_MAX_OVERLAP = 16
};

typedef weir_status weir_waiting_call(const void *context, size_t index, weir_error *err);

/* Calls `call` for each index below `count`, on threads that last as long as this does. After a
 * failure no more calls start, and the first failure is returned. */
weir_status weir_overlap(size_t count, weir_waiting_call *call, const void *context,
                         weir_error *err);
