/* A run's counters in Prometheus's text format. */
#pragma once

#include "dstream/engine.h"

void weir_metrics_write(const weir_plan *plan, weir_engine *engine, weir_buffer *out);
