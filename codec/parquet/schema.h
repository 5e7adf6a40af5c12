#pragma once

#include "codec/parquet/layout.h"
#include "codec/parquet/thrift.h"

/* Writes the list of SchemaElement. */
void weir_parquet_write_schema(const weir_parquet_layout *layout, weir_thrift *parent, int id);
