/*
 * The UDP ends of many players. On 127.0.0.0/8 one socket stands for them all, with an address for
 * each, so that one system call moves a whole batch. Elsewhere each has a socket of its own.
 */
#pragma once

#include "tools/bench/plan.h"
#include "wire/datagram.h"

enum {
    FIELD_BATCH = 32
};

struct field;

struct parcel {
    uint32_t player;   /* who sends it, or who received it */
    struct address to; /* when sending */
    uint64_t arrived;  /* when received: CLOCK_REALTIME in nanoseconds, as the kernel stamped it */
    size_t size;
    uint8_t bytes[DATAGRAM_MAX + 4]; /* with room for TURN's header */
};

struct field *field_new(const struct plan *plan, uint32_t players, struct error *error);
void field_free(struct field *field);

/* Where a player can be reached, if the plan is local. */
struct address field_address(const struct field *field, uint32_t player);

/* Up to FIELD_BATCH parcels. */
bool field_send(struct field *field, struct parcel *parcels, size_t count, struct error *error);

/* Does not wait. Returns how many came. */
size_t field_receive(struct field *field, struct parcel parcels[static FIELD_BATCH]);

/* Sends `request`, again if need be, until its sender gets a reply that starts with `prefix`. */
bool field_ask(struct field *field, struct parcel *request, struct bytes prefix,
               struct parcel *reply, struct error *error);

/* Datagrams that reached our sockets and found them full. */
uint64_t field_overflows(const struct field *field);
