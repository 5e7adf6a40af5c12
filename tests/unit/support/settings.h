/* Settings for tests, written as YAML. */
#pragma once

#include "core/node.h"

/* Fails the test unless it parses. The nodes come from the file "dir/job.yaml". */
const weir_node *settings_from(const char *yaml, weir_arena *arena);
