/* Finds the files in a table's folder that no version within the retention needs. */
#pragma once

#include "table/delta/log.h"

typedef struct {
    int64_t retention; /* microseconds; negative for the table's own */
    bool allows_short; /* a retention below the table's own */
    int64_t now;
} weir_vacuum_rules;

/* Appends a weir_stored_file for each, for the caller to delete. The keys live in the arena. */
weir_status weir_vacuum_find(weir_storage *storage, weir_delta_log *log,
                             const weir_vacuum_rules *rules, weir_arena *arena,
                             weir_buffer *expired, weir_error *err);
