#include "admin/lag.h"

#include <stdlib.h>

#include "base/timer.h"

enum {
    SAMPLE_MS = 100
};

/* libevent's timers follow the kernel's tick, so finer bounds would measure only that. */
const uint64_t lag_bounds_us[LAG_BUCKETS] = {5000,   10000,  25000,   50000,
                                             100000, 250000, 1000000, 5000000};

struct lag {
    struct event *timer;
    uint64_t due_us;
    struct lag_histogram histogram;
};

static void await_sample(struct lag *lag)
{
    /* A timer counts from the loop's cached time, which is as old as the current turn. */
    event_base_update_cache_time(event_get_base(lag->timer));
    lag->due_us = clock_us() + (uint64_t)SAMPLE_MS * 1000;
    timer_after(lag->timer, SAMPLE_MS);
}

static void on_sample(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct lag *lag = argument;
    uint64_t now_us = clock_us();
    uint64_t late_us = now_us > lag->due_us ? now_us - lag->due_us : 0;

    for (size_t i = 0; i < LAG_BUCKETS; i++)
        lag->histogram.at_most[i] += late_us <= lag_bounds_us[i];
    lag->histogram.count++;
    lag->histogram.sum_us += late_us;
    await_sample(lag);
}

struct lag *lag_new(struct event_base *loop)
{
    struct lag *lag = calloc(1, sizeof *lag);

    if (lag)
        lag->timer = evtimer_new(loop, on_sample, lag);
    if (!lag || !lag->timer) {
        free(lag);
        return NULL;
    }
    await_sample(lag);
    return lag;
}

void lag_free(struct lag *lag)
{
    if (lag)
        event_free(lag->timer);
    free(lag);
}

const struct lag_histogram *lag_histogram(const struct lag *lag)
{
    return &lag->histogram;
}
