#include "clients/storage/overlap.h"

#include "core/buffer.h"
#include "core/thread.h"

#include <stdatomic.h>

typedef struct {
    size_t count;
    weir_waiting_call *call;
    const void *context;
    atomic_size_t next;
    _Atomic weir_status status;
    weir_error *err; /* written by the thread that set `status` */
} overlap;

static void *take_calls(void *untyped)
{
    overlap *work = untyped;
    for (size_t index; work->status == WEIR_OK && (index = work->next++) < work->count;) {
        weir_error err;
        weir_status status = work->call(work->context, index, &err);
        weir_status none = WEIR_OK;
        if (status != WEIR_OK && atomic_compare_exchange_strong(&work->status, &none, status))
            *work->err = err;
    }
    return NULL;
}

weir_status weir_overlap(size_t count, weir_waiting_call *call, const void *context,
                         weir_error *err)
{
    overlap work = {.count = count, .call = call, .context = context, .err = err};
    pthread_t threads[WEIR_MAX_OVERLAP];
    size_t width = WEIR_MIN(count, WEIR_MAX_OVERLAP);
    for (size_t i = 1; i < width; i++)
        weir_thread_start(&threads[i], "weir-storage", take_calls, &work);
    take_calls(&work);
    for (size_t i = 1; i < width; i++)
        pthread_join(threads[i], NULL);
    return work.status;
}
