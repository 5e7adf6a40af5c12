/* A Delta Lake table of Parquet files. */
#pragma once

#include "table/table.h"

extern const weir_table_type weir_table_delta;
