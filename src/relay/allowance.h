/* A seat's rate limit. The kernel's program is compiled with it too, so it uses no C library. */
#pragma once

#include <stdint.h>

/* What one seat may send in a second. */
struct seat_limits {
    uint32_t datagrams;
    uint32_t bytes;
};

/* What it has sent in the current one. Starts zeroed. */
struct allowance {
    uint64_t end_ms;
    uint32_t datagrams;
    uint32_t bytes;
};

enum spending {
    SPENT,
    OUT_OF_DATAGRAMS,
    OUT_OF_BYTES
};

/* A datagram that is refused costs nothing. Inlined, as BPF cannot pass a struct. */
static inline __attribute__((always_inline)) enum spending
allowance_spend(struct allowance *allowance, struct seat_limits limits, uint32_t size,
                uint64_t now_ms)
{
    if (now_ms >= allowance->end_ms)
        *allowance = (struct allowance){.end_ms = now_ms + 1000};
    if (allowance->datagrams >= limits.datagrams)
        return OUT_OF_DATAGRAMS;
    if ((uint64_t)allowance->bytes + size > limits.bytes)
        return OUT_OF_BYTES;
    allowance->datagrams++;
    allowance->bytes += size;
    return SPENT;
}
