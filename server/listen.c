#include "server/listen.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char default_address[] = "127.0.0.1:7464";

/* Copies a host without the brackets of an IPv6 address. False if it is empty or too long. */
static bool copy_host(const char *text, size_t size, char host[NI_MAXHOST])
{
    size_t bracket = size > 1 && text[0] == '[' && text[size - 1] == ']';
    size -= 2 * bracket;
    if (!size || size >= NI_MAXHOST)
        return false;
    memcpy(host, text + bracket, size);
    host[size] = 0;
    return true;
}

static bool is_port(const char *text)
{
    return *text && !text[strspn(text, "0123456789")] && strtol(text, NULL, 10) <= UINT16_MAX;
}

static bool is_loopback_number(const char *host)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, host, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, host, &six) == 1 &&
           (IN6_IS_ADDR_LOOPBACK(&six) ||
            (IN6_IS_ADDR_V4MAPPED(&six) && six.s6_addr[12] == IN_LOOPBACKNET));
}

static void describe(struct evconnlistener *listener, weir_address *address)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(address->authority, sizeof address->authority,
             bound.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    address->is_loopback = is_loopback_number(host);
}

static weir_status bind_port(struct event_base *loop, const char *port, weir_address *address,
                             struct evconnlistener **listener, weir_error *err)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    int failure = getaddrinfo(address->host, port, &hints, &found);
    if (failure)
        return weir_fail(err, WEIR_ERR_IO, "http: cannot find the host '%s': %s", address->host,
                         gai_strerror(failure));
    unsigned flags = LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC;
    *listener = evconnlistener_new_bind(loop, NULL, NULL, flags, -1, found->ai_addr,
                                        (int)found->ai_addrlen);
    weir_status status = WEIR_OK;
    if (*listener)
        describe(*listener, address);
    else
        status = weir_fail_errno(err, "http: cannot listen on %s:%s", address->host, port);
    freeaddrinfo(found);
    return status;
}

weir_status weir_listen(struct event_base *loop, const char *given, weir_address *address,
                        struct evconnlistener **listener, weir_error *err)
{
    const char *text = given ? given : default_address;
    const char *colon = strrchr(text, ':');
    if (!colon || !is_port(colon + 1) || !copy_host(text, (size_t)(colon - text), address->host))
        return weir_fail(err, WEIR_ERR_CONFIG, "http: expected HOST:PORT, such as %s; found '%s'",
                         default_address, text);
    weir_status status = bind_port(loop, colon + 1, address, listener, err);
    return status != WEIR_OK && !given ? bind_port(loop, "0", address, listener, err) : status;
}

/* A web page can reach loopback under a name of its own, by DNS rebinding. */
bool weir_address_answers_to(const weir_address *address, const char *host)
{
    char bare[NI_MAXHOST];
    if (!address->is_loopback)
        return true;
    return copy_host(host, strlen(host), bare) &&
           (is_loopback_number(bare) || strcasecmp(bare, "localhost") == 0 ||
            strcasecmp(bare, address->host) == 0);
}
