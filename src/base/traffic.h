/* What passed between the server and one player over one transport, as the server sees it. */
#pragma once

#include "base/util.h"

struct flow {
    uint64_t packets;
    uint64_t bytes;
    uint64_t last_ms; /* 0 before the first packet */
};

struct traffic {
    struct flow received;
    struct flow sent;
};

static inline void flow_count(struct flow *flow, size_t size, uint64_t now_ms)
{
    flow->packets++;
    flow->bytes += size;
    flow->last_ms = now_ms;
}
