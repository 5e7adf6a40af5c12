/* The sources of a run: their threads, their receivers and the blocks that those are filling. */
#pragma once

#include "dstream/redelivery.h"

typedef struct weir_intake weir_intake;

/* `logged` is a buffer of weir_batch_entry. `*intake` is to be freed even if this fails. */
weir_status weir_intake_open(const weir_runtime *runtime, const weir_run_options *options,
                             weir_scheduler *scheduler, weir_redelivery *redelivery,
                             const weir_buffer *logged, weir_intake **intake, weir_error *err);
void weir_intake_free(weir_intake *intake);

/* Replays `logged`, moving its entries, and then receives until every receiver has ended, or else
 * replays the dead letters. A failure is tallied, and stops the others. */
void weir_intake_run(weir_intake *intake, weir_buffer *logged);

/* Hands every receiver's block to the scheduler, full or not. Any thread may call. */
void weir_intake_cut_blocks(weir_intake *intake);

/* Passes on that a cursor is in a durable checkpoint. */
void weir_intake_committed(weir_intake *intake, const char *source, const char *partition,
                           const weir_cursor *cursor);
