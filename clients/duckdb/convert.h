/* DuckDB's vectors to weir's columns, exactly or not at all. */
#pragma once

#include "clients/duckdb/api.h"
#include "core/column.h"

/* Where the values of one field are. */
typedef struct weir_vector_source weir_vector_source;

/* Pairs the fields of a vector with those of `field`. The source lives in the arena, and serves
 * every vector of that type. */
weir_status weir_vector_source_match(const weir_duckdb_api *api, duckdb_vector *vector,
                                     const weir_field *field, weir_arena *arena,
                                     weir_vector_source **source, weir_error *err);
void weir_vector_source_point(weir_vector_source *source, const weir_duckdb_api *api,
                              duckdb_vector *vector);
/* Appends rows `start` up to `end` of the vector that the source points at. */
weir_status weir_vector_source_copy(const weir_vector_source *source, size_t start, size_t end,
                                    weir_column *column, weir_error *err);
