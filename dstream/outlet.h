/* The interface of a place that gets a copy of each dead letter. One thread calls at a time. */
#pragma once

#include "dstream/part.h"

#include <jansson.h>

/* After any failure the run is closed. Another is opened later, and is sent those letters again
 * that no flush had confirmed. */
typedef struct {
    weir_part_type part; /* its binding has no streams */

    /* Does not block. */
    weir_status (*open)(const void *plan, void **run, weir_error *err);
    /* Does not block. `id` names the letter for good. The outlet may change the letter. */
    weir_status (*send)(void *run, const char *id, json_t *letter, weir_error *err);
    /* Waits a moment, and says whether all that was sent has arrived. An outage is no failure. */
    weir_status (*flush)(void *run, bool *has_arrived, weir_error *err);
    void (*close)(void *run);
} weir_outlet_type;
