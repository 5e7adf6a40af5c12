#pragma once

#include "core/log.h"

/* Reports a failure, and gives the exit status that weir would. */
static inline int exit_status(weir_status status, const weir_error *err)
{
    if (status == WEIR_OK)
        return 0;
    weir_log_error("%s", err->message);
    return status == WEIR_ERR_CONFIG ? 2 : 1;
}
