/* A token bucket in one integer: `count` events may come at once, and as many again each period. */
#pragma once

#include "base/util.h"

struct rate_limit {
    uint32_t count;
    uint32_t period_ms;
};

static inline struct rate_limit per_second(uint32_t count)
{
    return (struct rate_limit){count, 1000};
}

static inline struct rate_limit per_minute(uint32_t count)
{
    return (struct rate_limit){count, 60000};
}

/* Starts zeroed, which is full. */
struct rate {
    uint64_t full_at_us;
};

static inline uint64_t rate_step_us(struct rate_limit limit)
{
    return (uint64_t)limit.period_ms * 1000 / limit.count;
}

/* How long until the next event is allowed; 0 for now. */
static inline uint64_t rate_wait_ms(struct rate rate, struct rate_limit limit, uint64_t now_ms)
{
    uint64_t allowed_us = now_ms * 1000 + (limit.count - 1) * rate_step_us(limit);

    return rate.full_at_us > allowed_us ? howmany(rate.full_at_us - allowed_us, 1000) : 0;
}

static inline void rate_spend(struct rate *rate, struct rate_limit limit, uint64_t now_ms)
{
    rate->full_at_us = MAX(rate->full_at_us, now_ms * 1000) + rate_step_us(limit);
}

/* Spends one if it is allowed now. */
static inline bool rate_take(struct rate *rate, struct rate_limit limit, uint64_t now_ms)
{
    bool allowed = rate_wait_ms(*rate, limit, now_ms) == 0;

    if (allowed)
        rate_spend(rate, limit, now_ms);
    return allowed;
}

static inline bool rate_is_full(struct rate rate, uint64_t now_ms)
{
    return rate.full_at_us <= now_ms * 1000;
}
