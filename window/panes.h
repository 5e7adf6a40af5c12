/* The panes of one shard, as chunks in the store.
 *
 * A chunk is runs in the order of their panes, written once. Two cursors pass over each: one as its
 * panes enter the window, and one as they expire. It is in memory only until a checkpoint has it,
 * and again while a cursor is inside it. */
#pragma once

#include "window/combiner.h"

typedef struct {
    const weir_window_plan *plan;
    const weir_operator_context *context;
    weir_buffer key_prefix;
    uint64_t next_sequence;

    weir_buffer arrived;      /* runs of this batch */
    weir_buffer arrived_runs; /* weir_in_pane: where each starts */
    weir_buffer spare;

    /* Heaps of chunks, by the next pane of that cursor. A chunk joins the second when it is first
     * entered. */
    weir_buffer entering, expiring;
    weir_buffer resident;  /* chunks that are in memory, or that the next checkpoint deletes */
    size_t waiting_weight; /* of the chunks that are not yet entered */
    size_t merged_weight;  /* the least that has been since they were last merged */
} weir_panes;

typedef void weir_run_visitor(void *context, weir_run run);

/* Restores the panes from `first_pane` on, none of them entered. */
weir_status weir_panes_open(weir_panes *panes, const weir_window_plan *plan,
                            const weir_operator_context *context, uint8_t shard, int64_t first_pane,
                            weir_error *err);
void weir_panes_close(weir_panes *panes);

/* Copies a run. It counts from the next weir_panes_settle on. */
void weir_panes_add(weir_panes *panes, weir_run run);
weir_status weir_panes_settle(weir_panes *panes, weir_error *err);

/* Each visits, once, the runs of the panes before `end_pane`; the second only ever those that the
 * first has. Without a visitor, expired chunks are not read back. */
weir_status weir_panes_enter(weir_panes *panes, int64_t end_pane, weir_run_visitor *visit,
                             void *context, weir_error *err);
weir_status weir_panes_expire(weir_panes *panes, int64_t end_pane, weir_run_visitor *visit,
                              void *context, weir_error *err);

void weir_panes_save(weir_panes *panes, weir_changes *changes);
