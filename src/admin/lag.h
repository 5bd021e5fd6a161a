/* How long ready work waits for an event loop, sampled by a timer that notes how late it is. */
#pragma once

#include "base/util.h"

enum {
    LAG_BUCKETS = 8
};

struct event_base;
struct lag;

struct lag_histogram {
    uint64_t at_most[LAG_BUCKETS]; /* the samples within each of lag_bounds_us */
    uint64_t count;
    uint64_t sum_us;
};

extern const uint64_t lag_bounds_us[LAG_BUCKETS];

struct lag *lag_new(struct event_base *loop);
void lag_free(struct lag *lag);

const struct lag_histogram *lag_histogram(const struct lag *lag);
