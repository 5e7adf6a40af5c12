/* The thread that commits checkpoints, one at a time, while batches go on. */
#pragma once

#include "state/checkpoint.h"

typedef struct weir_checkpointer weir_checkpointer;

/* Both are called on its thread. */
typedef struct {
    weir_cursor_listener *committed;
    void (*finished)(void *context, weir_status status, const weir_error *err);
    void *context;
} weir_checkpoint_listener;

weir_checkpointer *weir_checkpointer_new(weir_store *store, const weir_dead_letters *letters,
                                         weir_checkpoint_listener listener);
/* Finishes the checkpoint in hand. */
void weir_checkpointer_free(weir_checkpointer *checkpointer);

bool weir_checkpointer_is_busy(weir_checkpointer *checkpointer);
/* Waits for the checkpoint in hand. After one has failed, this does too. */
weir_status weir_checkpointer_wait(weir_checkpointer *checkpointer, weir_error *err);
/* Moves the checkpoint. Only after a wait that succeeded. */
void weir_checkpointer_submit(weir_checkpointer *checkpointer, weir_checkpoint *checkpoint);
