/*
 * The UDP relay, as the main thread sees it. The work is done on a thread of its own, which owns
 * both seats of a match. Nothing here waits for that thread, and no request to it can be lost.
 */
#pragma once

#include "base/error.h"
#include "base/handle.h"
#include "base/traffic.h"
#include "relay/ports.h"

struct event_base;
struct relay;
struct table; /* a match in the relay: two seats */

enum {
    TABLE_SEATS = 2
};

enum drop_reason {
    DROP_OVERSIZED,
    DROP_MALFORMED,
    DROP_STRANGER,
    DROP_NO_OPPONENT,
    DROP_SEND_FAILED,
    DROP_TOO_MANY,
    DROP_TOO_MANY_BYTES,
    DROP_REASONS
};

const char *drop_label(enum drop_reason reason);

struct relay_config {
    struct in6_addr ip;
    struct port_range ports;
};

/* What one seat may send in a second. */
struct seat_limits {
    uint32_t datagrams;
    uint32_t bytes;
};

/* Called on the main loop, with the `owner` that was given to relay_open(). */
struct relay_handlers {
    void (*on_started)(void *context,
                       handle owner); /* StartAction has gone out for the first time */
    void (*on_closed)(void *context, handle owner, const struct table *table); /* its last use */
    void *context;
};

struct relay *relay_new(struct event_base *loop, const struct relay_config *config,
                        struct error *error);
bool relay_start(struct relay *relay, struct relay_handlers handlers, struct error *error);

void relay_set_limits(struct relay *relay, struct seat_limits limits);

/* Every table has been closed. Runs the handlers that are still due. */
void relay_stop(struct relay *relay);
void relay_free(struct relay *relay);

/* Who may take a seat. */
struct seat_claim {
    struct in6_addr ip;
    bool from_anywhere;
};

/* NULL, with errno set, when ports, descriptors or memory are used up. */
struct table *relay_open(struct relay *relay, handle owner,
                         const struct seat_claim claims[TABLE_SEATS]);

/* Sends StartAction as soon as both seats are bound. */
void table_start(struct table *table);
void table_close(struct table *table);

uint16_t table_port(const struct table *table, size_t seat);
struct traffic table_traffic(const struct table *table, size_t seat);

struct relay_totals {
    struct traffic traffic;
    uint64_t drops[DROP_REASONS];
};

struct relay_totals relay_totals(const struct relay *relay);
