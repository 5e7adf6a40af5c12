#pragma once

#include "dstream/source.h"

/* Files, folders, globs and pipes. */
extern const weir_source_type weir_source_file;
