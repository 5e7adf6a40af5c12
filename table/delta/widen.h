/* The protocol lets a file have a narrower type than its table only under the type widening
 * feature, and delta-rs refuses a table that has it. So without the feature, the commit that widens
 * a type also replaces every live file with a copy. */
#pragma once

#include "table/delta/log.h"

typedef struct {
    const weir_table_context *context;
    weir_delta_log *log;
    int64_t base; /* for intents */
    /* A file's key to the `add` of its copy. After a lost race only new files are copied. */
    json_t *copies;
} weir_delta_widening;

/* For a proposer: copies the snapshot's files under `schema`, and appends the actions. */
weir_status weir_delta_widen(const weir_delta_widening *widening, weir_field *schema,
                             weir_buffer *actions, weir_error *err);
