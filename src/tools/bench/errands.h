/* Threads that log in, shake hands or download, again and again, as fast as the server answers. */
#pragma once

#include "tools/bench/plan.h"

enum errand {
    ERRAND_LOGIN,
    ERRAND_HANDSHAKE, /* a full one, and a login through it */
    ERRAND_DOWNLOAD,
    ERRAND_COUNT
};

struct errands;

struct tally {
    uint64_t done[ERRAND_COUNT];
    uint64_t bytes; /* downloaded */
};

/*
 * Starts the plan's number of clients for each errand that it calls for. Each has run its errand
 * once when this returns. In a storm they take only the CPU that the datagrams leave.
 */
struct errands *errands_start(const struct plan *plan, struct error *error);

/* Lets those under way finish, and frees all. Fails if any errand did. */
bool errands_stop(struct errands *errands, struct tally *tally, struct error *error);
