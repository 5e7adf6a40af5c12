#include "dstream/checkpointer.h"

#include "core/thread.h"

struct weir_checkpointer {
    weir_store *store;
    const weir_dead_letters *letters;
    weir_checkpoint_listener listener;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool busy, closing;
    /* These belong to the thread while it is busy. */
    weir_checkpoint checkpoint;
    weir_status status;
    weir_error error;
};

static void commit(weir_checkpointer *self)
{
    const weir_checkpoint_listener *listener = &self->listener;
    self->status = weir_checkpoint_commit(&self->checkpoint, self->store, self->letters,
                                          listener->committed, listener->context, &self->error);
    weir_checkpoint_release(&self->checkpoint);
    listener->finished(listener->context, self->status, &self->error);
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

weir_checkpointer *weir_checkpointer_new(weir_store *store, const weir_dead_letters *letters,
                                         weir_checkpoint_listener listener)
{
    weir_checkpointer *self = weir_alloc(1, sizeof *self);
    self->store = store;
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

void weir_checkpointer_submit(weir_checkpointer *checkpointer, weir_checkpoint *checkpoint)
{
    pthread_mutex_lock(&checkpointer->lock);
    checkpointer->checkpoint = *checkpoint;
    *checkpoint = (weir_checkpoint){0};
    checkpointer->busy = true;
    pthread_cond_broadcast(&checkpointer->changed);
    pthread_mutex_unlock(&checkpointer->lock);
}
