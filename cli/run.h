/* `weir run`: the event loop, the signals and the report around one engine. */
#pragma once

#include "cli/invocation.h"

weir_status weir_run(const weir_plan *plan, const weir_invocation *invocation, weir_error *err);
