/* A pipeline file to a checked plan. Nothing but the file and the environment is read. */
#pragma once

#include "dstream/plan.h"

/* A job setting from outside the file. */
typedef struct {
    const char *key;
    const char *text;
    const char *origin; /* the flag or the variable, for messages */
} weir_override;

/* An override beats the file, and a later one an earlier. Every error is WEIR_ERR_CONFIG, and
 * leaves `*plan` NULL. */
weir_status weir_plan_load(const char *path, const weir_override *overrides, size_t override_count,
                           weir_plan **plan, weir_error *err);
