/* Feeds dead letters through the plan again.
 *
 * In the batch log and the checkpoint, the letter files are the one partition of a source that no
 * plan has. So a batch of letters is logged, run again after a crash and checkpointed like any
 * other, while neither a real source nor a sink's marker ever sees that cursor. A letter that
 * cannot be replayed is copied to the end of the files, so all that is pending is past the cursor.
 */
#pragma once

#include "dstream/scheduler.h"

typedef struct weir_redelivery weir_redelivery;

/* `logged` is a buffer of weir_batch_entry. `end` is the checkpoint's: later letters are left. */
weir_redelivery *weir_redelivery_new(const weir_runtime *runtime, weir_scheduler *scheduler,
                                     const weir_batch_entry *checkpoint, const weir_buffer *logged,
                                     weir_letters_end end);
/* After the pool has run dry. */
void weir_redelivery_free(weir_redelivery *redelivery);

/* Delivers the letters of a logged batch, if it had any, unless the run is stopped first. */
weir_status weir_redelivery_repeat(weir_redelivery *redelivery, const weir_batch_entry *entry,
                                   weir_error *err);
/* Delivers the pending letters in new batches, until there are no more or the run is stopped. */
weir_status weir_redelivery_run(weir_redelivery *redelivery, weir_error *err);
/* Takes any cursor that is in a durable checkpoint. Any thread may call. */
void weir_redelivery_committed(const weir_redelivery *redelivery, const char *source,
                               const weir_cursor *cursor);
