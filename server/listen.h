/* The server's address: parsing it, binding it, and knowing it in a Host header. */
#pragma once

#include "core/error.h"

#include <event2/listener.h>
#include <netdb.h>
#include <stdbool.h>

typedef struct {
    char host[NI_MAXHOST];                       /* as it was given, without brackets */
    char authority[NI_MAXHOST + NI_MAXSERV + 3]; /* HOST:PORT as bound, in numbers */
    bool is_loopback;
} weir_address;

/* `given` is HOST:PORT, or NULL for the default, which gives way to a free port if it is taken. */
weir_status weir_listen(struct event_base *loop, const char *given, weir_address *address,
                        struct evconnlistener **listener, weir_error *err);

/* Whether a request that names this host, without its port, is meant for this address. */
bool weir_address_answers_to(const weir_address *address, const char *host);
