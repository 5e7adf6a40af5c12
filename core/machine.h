/* What this process may use, within its CPU affinity and its cgroup's limits. */
#pragma once

#include <stdint.h>

int64_t weir_machine_cores(void);
int64_t weir_machine_memory(void);
