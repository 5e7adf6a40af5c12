/* The ordered task of a batch: log it, run the operators' ordered halves, keep its dead letters,
 * and checkpoint if one is due. Batches come one at a time. */
#pragma once

#include "dstream/batch.h"
#include "dstream/checkpointer.h"
#include "dstream/tally.h"

typedef struct weir_finisher weir_finisher;

/* All of it outlives the finisher. */
typedef struct {
    const weir_plan *plan;
    const weir_env *env;
    weir_store *store;
    weir_pool *pool;
    weir_tally *tally;
    uint64_t hash_seed;
} weir_runtime;

/* Opens the operators at the checkpoint. `*finisher` is to be freed even if this fails. */
weir_status weir_finisher_open(const weir_runtime *runtime, const weir_batch_entry *checkpoint,
                               weir_letters_end letters_end, weir_checkpoint_listener listener,
                               weir_finisher **finisher, weir_error *err);
void weir_finisher_free(weir_finisher *finisher);

/* Moves the batch's entry. The last batch's checkpoint is durable when this returns. */
weir_status weir_finisher_run(weir_finisher *finisher, weir_batch *batch, weir_workspace *workspace,
                              weir_error *err);
/* Whether a batch has run that no checkpoint covers. Not while one is running. */
bool weir_finisher_owes_checkpoint(const weir_finisher *finisher);
/* Waits for any checkpoint in hand. */
void weir_finisher_settle(weir_finisher *finisher);

/* An operator's run; NULL for a stateless one. */
void *weir_finisher_operator(const weir_finisher *finisher, const weir_part *part);

/* A source's watermark after a batch, or `otherwise` if the entry does not have the source. */
int64_t weir_entry_watermark(const weir_batch_entry *entry, const weir_part *source,
                             int64_t otherwise);
