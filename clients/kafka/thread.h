/* Threads for librdkafka's blocking calls, which nothing can interrupt. Such a thread owns all that
 * it touches, so one that is stuck on a dead broker can be left to end by itself. */
#pragma once

#include "core/thread.h"

#include <stdint.h>

/* Joins the thread, or detaches it after `patience` microseconds. */
void weir_kafka_thread_finish(pthread_t thread, int64_t patience);

void weir_kafka_condition_init(pthread_cond_t *condition);
/* Waits for a signal, or until weir_monotonic_now() reaches `deadline`. */
void weir_kafka_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline);
