/* The HTTP endpoints of a running job. All calls come from the thread of the event loop. */
#pragma once

#include "dstream/engine.h"

typedef struct weir_server weir_server;

/* Listens if the job has an `http` address or a sink that serves results, and otherwise leaves
 * `*server` NULL. The plan, the engine and the loop must outlive it. */
weir_status weir_server_open(const weir_plan *plan, weir_engine *engine, struct event_base *loop,
                             weir_server **server, weir_error *err);
/* Takes NULL. */
void weir_server_close(weir_server *server);
