/* What a table has to become to take a writer's files. */
#pragma once

#include "table/delta/snapshot.h"
#include "table/table.h"

/* A zeroed one changes nothing. */
typedef struct {
    json_t *protocol, *metadata; /* the bodies to commit, or NULL */
    weir_field *schema;          /* with `metadata`, the one that it has */
    bool outdates_files;         /* a type gets wider than the table's files may have it */
    weir_arena arena;
} weir_delta_evolution;

/* Refuses a table that cannot take the files. Where there is no table, this gives a new one. */
weir_status weir_delta_evolve(const weir_delta_snapshot *snapshot,
                              const weir_table_context *context, weir_delta_evolution *evolution,
                              weir_error *err);
void weir_delta_evolution_put(const weir_delta_evolution *evolution, weir_buffer *actions);
void weir_delta_evolution_release(weir_delta_evolution *evolution);
