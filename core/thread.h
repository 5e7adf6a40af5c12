#pragma once

#include <pthread.h>

/* Starts a named thread that takes no signals. Like allocation, it cannot fail. */
void weir_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
