/* What the relay's own files share. Only counters are read by more than one thread. */
#pragma once

#include "base/thread.h"
#include "relay/relay.h"
#include "wire/datagram.h"

/* One thread writes it and any may read it, so it costs no more than a plain integer. */
typedef _Atomic uint64_t counter;

static inline uint64_t counter_get(const counter *value)
{
    return atomic_load_explicit(value, memory_order_relaxed);
}

static inline void counter_set(counter *value, uint64_t to)
{
    atomic_store_explicit(value, to, memory_order_relaxed);
}

static inline void counter_add(counter *value, uint64_t more)
{
    counter_set(value, counter_get(value) + more);
}

struct shared_flow {
    counter packets;
    counter bytes;
    counter last_ms;
};

struct shared_traffic {
    struct shared_flow received;
    struct shared_flow sent;
};

/* One relay thread. */
struct worker {
    struct loop_thread thread;
    struct mailbox *main_inbox;
    counter max_datagrams; /* these two are the main thread's to write */
    counter max_bytes;
    uint64_t now_ms;
    struct shared_traffic traffic;
    counter drops[DROP_REASONS];
    uint8_t datagram[DATAGRAM_MAX];
};

struct seat {
    struct table *table;
    struct seat *opponent;
    struct udp_socket udp;
    struct path path;
    bool bound;
    struct shared_traffic traffic;
    struct {
        uint64_t end_ms;
        uint64_t datagrams;
        uint64_t bytes;
    } second; /* what it has sent in the current one */

    struct seat_claim claim;
    struct address first; /* who bound it first */
    struct event *readable;
    uint16_t port;
};

struct table {
    struct worker *worker;
    struct seat seats[TABLE_SEATS];
    bool start_wanted;
    bool has_started;

    struct relay *relay;
    handle owner;
    struct letter open, start, close; /* to the worker */
    struct letter started, closed;    /* from it */
};

/* own_port.c: finding the seat of a datagram that came to a player's own port. */
void own_port_listen(struct seat *seat);
void own_port_close(struct seat *seat);

/* forward.c: what becomes of a datagram once its seat is known. */
void forward_datagram(struct seat *seat, uint8_t *datagram, size_t size);
void forward_start_if_due(struct table *table);

static inline void count_drop(struct worker *worker, enum drop_reason reason)
{
    counter_add(&worker->drops[reason], 1);
}
