/*
 * What comes before a connection's first packet: a TLS handshake or a PROXY header. It is done on a
 * thread of its own, so that a storm of handshakes takes no time from running games.
 */
#pragma once

#include <openssl/types.h>

#include "base/reason.h"
#include "net/listener.h"

struct greeter;

struct greeting_limits {
    uint64_t timeout_ms;
    uint32_t max_at_once; /* one more closes the oldest */
};

struct greeting {
    struct arrival arrival; /* a PROXY header replaces the peer */
    SSL *tls;               /* NULL to expect a PROXY header */
    void *tag;

    /* Runs on the main loop, exactly once, and takes back the socket and `tls`. */
    void (*on_done)(void *context, const struct greeting *greeting);
    void *context;

    bool succeeded;
    enum reason failure;
    const char *detail; /* a string constant, or NULL */
};

struct greeter *greeter_new(struct event_base *loop, struct error *error);

/* Fails the greetings that are still under way. */
void greeter_free(struct greeter *greeter);

void greeter_submit(struct greeter *greeter, const struct greeting *greeting,
                    struct greeting_limits limits);
