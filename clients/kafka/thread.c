#include "clients/kafka/thread.h"

#include "core/env.h"
#include "core/timestamp.h"

#include <time.h>

static struct timespec to_timespec(int64_t microseconds)
{
    return (struct timespec){.tv_sec = microseconds / WEIR_SECOND,
                             .tv_nsec = microseconds % WEIR_SECOND * 1000};
}

void weir_kafka_thread_finish(pthread_t thread, int64_t patience)
{
    struct timespec deadline = to_timespec(weir_system_env.now(&weir_system_env) + patience);
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        pthread_detach(thread);
}

void weir_kafka_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void weir_kafka_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline)
{
    struct timespec until = to_timespec(deadline);
    pthread_cond_timedwait(condition, mutex, &until);
}
