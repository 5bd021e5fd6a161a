/*
 * Keeps asking one Sentinel after another where the master is. A master that has been replaced
 * takes writes for a while yet, so its own errors would come too late.
 */
#pragma once

#include "cluster/line.h"

struct sentinels {
    struct event_base *loop;
    const struct address *servers;
    const struct redis_url *url;
    const struct redis_login *login;

    struct address master; /* with port 0 until one has answered */
    struct error trouble;  /* why the last one did not */
    struct line line;
    uint32_t current;
    uint64_t asked_ms;
    bool answered;
};

/* To be called a few times a second. */
void sentinels_poll(struct sentinels *sentinels);
void sentinels_close(struct sentinels *sentinels);
