/* The plan's games, ready for datagrams: what player n sends should reach player n ^ 1. */
#pragma once

#include "tools/bench/crowd.h"
#include "tools/bench/field.h"

struct contestant {
    struct address to;
    bool on_channel;   /* its datagrams have TURN's header, both ways */
    uint32_t sent;     /* the number of its next datagram */
    uint32_t expected; /* the least number that it will take from its opponent */
};

struct contest {
    const struct plan *plan;
    struct crowd *crowd; /* NULL unless the relay is an imperium-server */
    struct field *field;
    uint32_t players;
    struct contestant *contestants;
};

/* Close it even after a failure. */
bool contest_open(struct contest *contest, const struct plan *plan, struct error *error);
void contest_close(struct contest *contest);
