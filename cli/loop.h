/* The event loop of a command that runs the engine, and the signals that end it. */
#pragma once

#include "cli/signals.h"

typedef struct {
    struct event_base *base;
    struct event *stop, *abandon;
    weir_signals *signals;
} weir_loop;

/* Before any other thread starts. The callbacks are as in weir_signals_watch. */
weir_status weir_loop_open(weir_loop *loop, event_callback_fn on_stop, event_callback_fn on_abandon,
                           void *context, weir_error *err);
void weir_loop_close(weir_loop *loop);
