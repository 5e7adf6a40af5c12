/* A plan in words. */
#pragma once

#include "dstream/plan.h"

/* Appends the settings, the parts and the stages. Secret options are masked. */
void weir_plan_explain(const weir_plan *plan, weir_buffer *out);
