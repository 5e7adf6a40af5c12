#include "dstream/checkpointer.h"

#include "core/thread.h"
#include "dstream/marker.h"
#include "dstream/operators.h"

struct weir_checkpointer {
    const weir_runtime *runtime;
    const weir_dead_letters *letters;
    weir_checkpoint_listener listener;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool busy, closing;
    /* These belong to the thread while it is busy. */
    weir_round round;
    weir_status status;
    weir_error error;
};

void weir_round_release(weir_round *round)
{
    weir_buffer_release(&round->sinks);
    weir_checkpoint_release(&round->checkpoint);
}

static weir_status commit_sink(const weir_runtime *runtime, const weir_part *sink,
                               const weir_round *round, weir_error *err)
{
    json_t *marker;
    WEIR_TRY(
        weir_marker_make(runtime->store, sink, round->batch_id, round->letters_end, &marker, err));
    weir_status status =
        weir_committer_of(sink)->commit(runtime->runs[sink->index], round->batch_id, marker, err);
    json_decref(marker);
    return weir_part_blame(sink, status, err);
}

static weir_status run_round(weir_checkpointer *self, weir_round *round, weir_error *err)
{
    const weir_runtime *runtime = self->runtime;
    if (round->unsynced_letters >= 0)
        WEIR_TRY(weir_dead_letters_sync(self->letters, round->unsynced_letters, err));
    /* A marker names a batch by its id, so the log that says what that is must be synced first. */
    if (round->sinks.size)
        WEIR_TRY(weir_store_write(runtime->store, &(weir_changes){0}, true, err));
    WEIR_FOR_EACH (const weir_part *, sink, &round->sinks)
        WEIR_TRY(commit_sink(runtime, *sink, round, err));
    if (round->checkpoint.batches.size == 0)
        return WEIR_OK;
    WEIR_TRY(weir_checkpoint_commit(&round->checkpoint, runtime->store, self->listener.committed,
                                    self->listener.context, err));
    self->listener.saved_letters(self->listener.context, round->checkpoint.letters_end);
    weir_tally_checkpoint(runtime->tally);
    return WEIR_OK;
}

static void commit(weir_checkpointer *self)
{
    self->status = run_round(self, &self->round, &self->error);
    weir_round_release(&self->round);
    if (self->status != WEIR_OK)
        self->listener.failed(self->listener.context, self->status, &self->error);
}

static void *commit_until_closed(void *argument)
{
    weir_checkpointer *self = argument;
    pthread_mutex_lock(&self->lock);
    while (self->busy || !self->closing) {
        if (!self->busy) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        pthread_mutex_unlock(&self->lock);
        commit(self);
        pthread_mutex_lock(&self->lock);
        self->busy = false;
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

weir_checkpointer *weir_checkpointer_new(const weir_runtime *runtime,
                                         const weir_dead_letters *letters,
                                         weir_checkpoint_listener listener)
{
    weir_checkpointer *self = weir_alloc(1, sizeof *self);
    self->runtime = runtime;
    self->letters = letters;
    self->listener = listener;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    weir_thread_start(&self->thread, "weir-checkpoint", commit_until_closed, self);
    return self;
}

void weir_checkpointer_free(weir_checkpointer *checkpointer)
{
    if (!checkpointer)
        return;
    pthread_mutex_lock(&checkpointer->lock);
    checkpointer->closing = true;
    pthread_cond_broadcast(&checkpointer->changed);
    pthread_mutex_unlock(&checkpointer->lock);
    pthread_join(checkpointer->thread, NULL);
    pthread_cond_destroy(&checkpointer->changed);
    pthread_mutex_destroy(&checkpointer->lock);
    free(checkpointer);
}

bool weir_checkpointer_is_busy(weir_checkpointer *checkpointer)
{
    pthread_mutex_lock(&checkpointer->lock);
    bool busy = checkpointer->busy;
    pthread_mutex_unlock(&checkpointer->lock);
    return busy;
}

weir_status weir_checkpointer_wait(weir_checkpointer *checkpointer, weir_error *err)
{
    pthread_mutex_lock(&checkpointer->lock);
    while (checkpointer->busy)
        pthread_cond_wait(&checkpointer->changed, &checkpointer->lock);
    pthread_mutex_unlock(&checkpointer->lock);
    if (checkpointer->status != WEIR_OK)
        *err = checkpointer->error;
    return checkpointer->status;
}

void weir_checkpointer_submit(weir_checkpointer *checkpointer, weir_round *round)
{
    pthread_mutex_lock(&checkpointer->lock);
    checkpointer->round = *round;
    *round = (weir_round){0};
    checkpointer->busy = true;
    pthread_cond_broadcast(&checkpointer->changed);
    pthread_mutex_unlock(&checkpointer->lock);
}
